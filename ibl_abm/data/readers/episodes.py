"""The columns that say where episodes begin and end."""

from ibl_abm.data.readers import cells
from ibl_abm.data.readers.names import has_word, is_named
from ibl_abm.data.readers.sheet import Sheet

_STATES = "state observation obs stage row column col x y cell position location room"


def find_episodes(sheet: Sheet, has_situation: bool) -> None:
    """Take an episode and its end as such, and not as blocks. Ask about what may be the state."""
    found = {
        role: [name for name in sheet.unused if is_named(name, usual)]
        for role, usual in (("episode", "episode"), ("done", "done terminal terminated"))
    }
    if any(len(names) != 1 for names in found.values()):
        return
    (episode,), (done,) = found.values()
    ends = cells.truths(sheet.table[done])
    sheet.refuse(
        done, ends.isna().to_numpy() & sheet.filled([done]), "Give true or false, or 1 or 0"
    )
    table = sheet.table.assign(**{done: ends.eq(True)})
    sheet.replace(table.rename(columns={episode: "episode", done: "done"}))
    sheet.settled.update(("episode", "done"))
    sheet.settled.update(name for name in sheet.unused if is_named(name, "step cutoff"))
    states = [x for x in sheet.unused if has_word(x, _STATES) and len(sheet.values(x)) > 1]
    if states and not has_situation and "problem" not in sheet.given:
        sheet.ask(
            f"{' and '.join(map(repr, states))} may be the state that people saw on each step.",
            ("If so", {"situation": states}),
            ("If people saw no state", {"columns": {"problem": None}}),
        )
        sheet.settled.update(states)
