"""Files as labs save them either read right, or raise questions whose answers then work."""

import ast
import json
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
from helpers import ROOT, small
from test_reading import SHARED, needs_real_data, rows

import ibl_abm as ibl
from ibl_abm import IBL, InputError, read_trials, read_wide, replay, simulate_like

CASES = ROOT / "tests/cases"
SOFT = ibl.Softmax(IBL(1, 0, prior=2, temperature=1))


def first_answers(message):
    """The first answer under each question, as it is written."""
    lines = message.splitlines()
    firsts = [b for a, b in pairwise(lines) if b[:4] == "    " != a[:4]]
    return [line.split(": ", 1)[1] for line in firsts]


def answered(source, asks):
    """Read as a user would who is asked so many things, once, and takes each first answer."""
    given = {}
    if asks:
        with pytest.raises(InputError) as raised:
            read_trials(source)
        assert "--" not in str(raised.value)
        answers = first_answers(str(raised.value))
        assert len(answers) == asks, raised.value
        for answer in answers:
            name, value = answer.split("=", 1)
            value = ast.literal_eval(value)
            given[name] = given[name] | value if name in given else value
    return read_trials(source, **given)


def summary(trials):
    frame = trials.to_frame()
    made = frame[frame["choice"].notna()]
    lengths = frame.groupby(["participant", "problem"])["trial"].max()
    assert lengths.sum() == len(made), "none is missed"
    people, problems = (frame[name].nunique() for name in ("participant", "problem"))
    return people, problems, len(made), len(trials.options), round(made["outcome"].mean(), 4)


# file: the number of questions, then people, problems, choices, options and the mean outcome
RIGHT = {
    "reward-penalty-net.csv": (0, 2, 1, 24, 4, -17.0833),
    "reward-positive-loss.csv": (0, 2, 1, 24, 4, -17.0833),
    "gain-loss.tsv": (0, 2, 1, 24, 4, -17.0833),
    "side-for-option.csv": (1, 1, 1, 16, 4, 0.375),
    "interleaved-pairs.csv": (1, 1, 3, 18, 2, 0.4444),
    "practice-rows.csv": (2, 2, 2, 24, 2, 0.7917),
    "psychopy-screens.csv": (1, 1, 2, 10, 2, 0.6),
    "psychopy-last-row.csv": (0, 1, 1, 8, 2, 0.5),
    "jspsych-true-false.csv": (1, 1, 1, 10, 2, 0.4),
    "jspsych.json": (0, 1, 1, 8, 2, 0.625),
    "bids-events.tsv": (0, 1, 1, 8, 2, 4.875),
    "payoff-per-option.csv": (3, 1, 2, 12, 2, 48.3333),
    "one-file-each": (0, 3, 1, 18, 2, 0.6111),
    "one-option-chosen.csv": (1, 1, 1, 12, 2, 0.6667),
    "block-by-another-name.csv": (1, 1, 2, 6, 2, 0.6667),
    "full-stop-key.csv": (0, 1, 1, 6, 2, 0.5),
}


@pytest.mark.parametrize("name", RIGHT)
def test_each_case_reads_right_after_one_round_of_questions(name, cli):
    asks, *expected = RIGHT[name]
    trials = answered(CASES / name, asks)
    assert summary(trials) == tuple(expected)
    line = ["describe", str(CASES / name)]
    result = cli(line)
    assert result.exit_code == bool(asks) and "columns=" not in result.output
    for answer in first_answers(result.stderr):
        line += shlex.split(answer)
    assert cli(line).output == trials.describe() + "\n"


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("side-for-option.csv", {1: 7, 2: 2, 3: 5, 4: 2}),
        ("jspsych-true-false.csv", {70: 3, 74: 7}),
        ("jspsych.json", {0: 5, 2: 3}),
    ],
)
def test_what_was_chosen(name, counts):
    frame = answered(CASES / name, RIGHT[name][0]).to_frame()
    assert frame["choice"].value_counts().to_dict() == counts


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bids-words.tsv", "BIDS events file .* columns named choice and outcome"),
        ("eprime-log.txt", "an E-Prime log.* E-DataAid"),
        ("matlab.mat", "a MATLAB file.* writetable"),
        ("wide-choices.csv", "read_wide"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, message):
    with pytest.raises(InputError, match=message):
        read_trials(CASES / name)


def test_wide_tables_are_joined_by_id(tmp_path):
    choices, wins, losses, people = (
        CASES / f"wide-{x}.csv" for x in ("choices", "wins", "losses", "people")
    )
    (positive := tmp_path / "losses.csv").write_text("age,t1,t2,t3,id\n9,,,250,2\n9,,50,,1\n")
    (labelled := tmp_path / "people.csv").write_text(
        "order,Subject,group\n1,S3,x\n2,S2,patient\n3,S1,control\n"
    )
    for lost, table in ((losses, people), (positive, labelled)):
        frame = read_wide(choices, [wins, lost], table).to_frame()
        assert frame["outcome"].tolist() == [100, 0, 100, 50, 50, -150]
        assert frame["group"].tolist() == ["control"] * 3 + ["patient"] * 3
    labelled.write_text("id,group\n7,patient\n8,control\n")
    with pytest.raises(InputError, match="its ids are not those of the choices"):
        read_wide(choices, wins, labelled)


@pytest.fixture
def file(tmp_path):
    def file(text, name="t.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(text.split()) + "\n")
        return path

    return file


AB = [[1, "a", 5], [2, "b", -20], [3, "a", 0]]


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("choice,win,lose a,5,0 b,10,30 a,5,5", 1),
        ("choice,gain,loss a,5, b,10,-30 a,0,", 0),
        ("choice,outcome,loss a,5,0 b,10,-30 a,5,-5", 0),
        ("choice,outcome,WinAmount,LossAmount a,5,5,0 b,-20,10,30 a,0,5,5", 0),
        ("choice,gain,cost,result a,5,0,5 b,10,30,-20 a,5,5,0", 0),
        ("choice,reward,verlust a,5,0 b,10,-30 a,5,-5", 1),
        ("choice,money_won,money_lost a,5,0 b,10,30 a,5,5", 1),
        ("choice,deck,gain,loss a,1,5,0 b,2,10,-30 a,1,5,-5", 0),
        (
            "choice,reward,pay_1,pay_2,p_loss,sum_loss a,5,5,1,.5,0 b,-20,2,-20,.1,9 a,0,0,3,.5,9",
            0,
        ),
        ("trial,phase,choice,reward 1,test,a,5 2,practice,b,9 3,test,b,-20 4,test,a,0", 1),
        ("is_practice,choice,reward True,b,9 False,a,5 False,b,-20 False,a,0", 1),
        ("prac.thisN,trials.thisN,k.keys,reward 0,,a,1 ,0,a,5 ,1,b,-20 ,2,a,0", 1),
        (
            "trial,event,choice,reward 1,x,a,5 1,y,a,5 2,x,b,-20 2,y,b,-20 3,x,a,0 3,y,a,0",
            0,
        ),
        (
            "trial,screen,response,reward 1,intro,a, 2,x,a,5 3,x,b,-20 4,break,, 5,x,a,0",
            0,
        ),
    ],
)
def test_the_same_three_trials_in_other_shapes(file, text, asks):
    assert rows(answered(file(text), asks), "trial", "choice", "outcome") == AB


@pytest.mark.parametrize("cell", ["(25)", "25-", "#REF!"])
def test_a_cell_that_is_no_number_does_not_hide_a_loss_column(file, cell):
    with pytest.raises(InputError, match=r"row 3, column 'loss' has"):
        read_trials(file(f"choice,gain,loss a,5,0 b,10,{cell}"))


def test_naming_the_outcome_does_not_pass_over_a_loss():
    with pytest.raises(InputError, match="may hold losses"):
        read_trials(CASES / "gain-loss.tsv", {"outcome": "gain"})
    for loss, mean in (("loss", -17.0833), (None, 60)):
        assert (
            summary(read_trials(CASES / "gain-loss.tsv", {"outcome": "gain", "loss": loss}))[-1]
            == mean
        )


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_jspsych_with_a_screen_for_each_part_of_a_trial(tmp_path, labelled, suffix):
    screens = [{"task": "welcome", "stimulus": "Hello", "response": "space"}]
    for response, reward in (("f", 1), ("j", 0), (None, 0), ("j", 1), ("f", 0)):
        screens += [
            {"task": "fixation", "stimulus": "+", "response": None},
            {"task": "choice", "stimulus": "Choose", "response": response},
            {
                "task": "feedback",
                "stimulus": f"You won {reward}",
                "response": None,
                "reward": reward,
            },
        ]
    table = pd.DataFrame(screens).assign(trial_type="html-keyboard-response")
    table = table.assign(trial_index=table.index).drop(columns=[] if labelled else "task")
    path = tmp_path / f"t{suffix}"
    table.to_csv(path, index=False) if suffix == ".csv" else table.to_json(path, orient="records")
    expected = [[1, "f", 1], [2, "j", 0], [3, None, 0], [4, "j", 1], [5, "f", 0]]
    assert rows(read_trials(path), "trial", "choice", "outcome") == expected


def test_a_missed_trial_stays_among_the_screens(file):
    text = "hi.keys,trials.thisN,k.keys,reward space,,, ,0,f,1 ,1,None, ,2,j,0 space,,,"
    assert rows(read_trials(file(text)), "choice") == [["f"], [None], ["j"]]
    text = (
        "trial,trial_type,choice,outcome 1,press,a, 1,result,,1 2,fixation,, 3,press,b, 3,result,,0"
    )
    assert rows(read_trials(file(text)), "trial") == [[1], [3]]


def test_where_leaves_no_gap_but_a_true_gap_stays(file):
    text = "trial,kind,choice,reward 1,x,a,1 2,catch,b,1 3,x,b,0 5,x,a,1 6,catch,a,1 7,x,a,0"
    assert rows(read_trials(file(text), where={"kind": "X"}), "trial") == [[1], [2], [4], [5]]
    with pytest.raises(InputError, match=r"no row has 'y' in column 'kind'.* 'x', 'catch'"):
        read_trials(file(text), where={"kind": "y"})


def test_a_test_without_feedback_is_not_taken_for_other_screens(file):
    text = "phase,choice,reward learn,a,1 learn,b,0 learn,a,1 transfer,b, transfer,a,"
    with pytest.raises(InputError, match="a response with no outcome"):
        read_trials(file(text))
    assert len(read_trials(file(text), {"problem": None}, where={"reward": ["*", None]})) == 5


@pytest.mark.parametrize(
    "text",
    [
        "casino,choice,reward "
        + " ".join(f"{'xy'[t // 4]},{'ab'[t % 2]},{t % 3}" for t in range(8)),
        "room,choice,reward "
        + " ".join(f"{'xyyx'[t % 4]},{'ab'[t % 2]},{t % 3}" for t in range(12)),
        "animal,trial,choice,reward "
        + " ".join(f"{t // 4},{t % 4},{'ab'[t % 2]},{t % 3}" for t in range(8)),
    ],
)
def test_a_column_that_splits_the_trials_is_asked_about_whatever_its_name(file, text):
    assert summary(answered(file(text), 1))[1] == 2


def test_columns_that_change_nothing_raise_no_question():
    frame = small(participants=3, trials=40).run().to_frame().drop(columns="problem")
    rng, late = np.random.default_rng(1), frame["trial"] > 20
    frame = frame.assign(
        rt=rng.random(120),
        iti=frame["trial"] % 4,
        total=frame.groupby("participant")["outcome"].cumsum(),
        p_left=np.where(late, 0.8, 0.2),
        p_right=np.where(late, 0.2, 0.8),
        best_option=np.where(late, "risky", "safe"),
        reward_1=rng.integers(2, size=120),
        reward_2=rng.integers(2, size=120),
        correct=rng.random(120) < 0.5,
        key=np.where(frame["choice"] == "safe", "f", "j"),
        group=np.where(frame["participant"] > 1, "patient", "control"),
    )
    assert summary(read_trials(frame))[:4] == (3, 1, 120, 2)


def test_replay_and_simulation_keep_to_the_open_options(file):
    trials = read_trials(file("left,right,choice,reward x,y,x,1 z,x,z,0 y,z,y,1 x,y,y,0"))
    frame = replay(SOFT, trials)
    value = reference.blended_value([(1, "x", 1)], "x", 2, 1, 1, prior=2)
    assert frame["p_choice"][:2].tolist() == pytest.approx([0.5, 1 / (1 + np.exp(value - 2))])
    for seed in range(5):
        again = simulate_like(trials, "random", rng=seed).to_frame()
        assert all(
            x in pair for x, pair in zip(again["choice"], ["xy", "zx", "yz", "xy"], strict=True)
        )


def test_one_column_can_say_where_one_of_two_options_was(file):
    text = "risky_side,response,reward L,L,4 R,L,3 L,R,3 R,R,0 L,L,4 R,R,4 R,L,3"
    assert rows(answered(file(text), 1), "choice") == [[x] for x in "LRRLLLR"]


def test_forced_trials_are_learned_from_but_not_scored(file):
    text = "instructed,choice,reward 1,a,1 1,b,0 0,b,0 0,b,1"
    trials = answered(file(text), 1)
    assert (trials.rate("b"), trials.a_rate(), trials.mean_outcome()) == (1, 0, 0.5)
    free = replay(SOFT, read_trials(file(text), {"forced": None}))["p_choice"]
    assert replay(SOFT, trials)["p_choice"].tolist() == pytest.approx(
        [np.nan, np.nan, *free[2:]], nan_ok=True
    )
    assert ibl.fit(SOFT, trials, free=[], progress=False).table["choices"][0] == 2
    for seed in range(5):
        again = simulate_like(trials, "random", rng=seed)
        assert rows(again, "choice", "forced")[:2] == [["a", True], ["b", True]]


def test_payoffs_give_each_person_their_own_task(tmp_path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"id": np.repeat([7, 3, 5, 7], 9), "game": np.repeat([1, 1, 1, 2], 9)})
    frame = frame.assign(choice=rng.integers(1, 3, 36), r1=rng.random(36), r2=rng.random(36) + 5)
    trials = read_trials(frame, {"payoffs": {1: "r1", 2: "r2"}})
    trials.save(tmp_path / "t.csv")
    for design in (trials, read_trials(tmp_path / "t.csv"), trials.where(participant=[5, 7])):
        for played in (design, simulate_like(design, "random", rng=1)):
            own, given = played.to_frame(), design.to_frame()
            assert (
                own["outcome"].tolist()
                == np.where(own["choice"] == 1, given["r1"], given["r2"]).tolist()
            )
    with pytest.raises(InputError, match="The payoff of its choice differs"):
        read_trials(frame.assign(reward=frame["r1"]), {"payoffs": {1: "r1", 2: "r2"}})


def test_payoffs_by_side_go_to_the_option_that_was_there():
    sides = {
        "offered": {0: "item_left", 1: "item_right"},
        "payoffs": {0: "pay_left", 1: "pay_right"},
    }
    frame = read_trials(CASES / "side-for-option.csv", sides).to_frame()
    for row in frame.to_dict("records"):
        assert [row[f"payoff_{row[f'item_{x}']}"] for x in ("left", "right")] == [
            row["pay_left"],
            row["pay_right"],
        ]


def test_a_folder_a_pattern_and_a_list_are_one_table(cli):
    shutil.copytree(CASES / "one-file-each", "data")
    Path("data/README.txt").write_text("Our study")
    expected = rows(read_trials("data"))
    assert [row[0] for row in expected[::6]] == ["p1", "p2", "p3"]
    assert (
        rows(read_trials("data/p*.csv"))
        == rows(read_trials(sorted(Path("data").glob("p*"))))
        == expected
    )
    line = "fit data/p1.csv data/p[23].csv --policy win-stay-lose-shift --jobs 1 --out out"
    assert "3 fits to 18 choices" in cli(line).output
    assert "data/p3.csv" in json.loads(Path("out/run.json").read_text())["input_sha256"]
    Path("data/p2.csv").write_text("Trial,Choice,Reward\n1,L,much\n")
    assert "row 2 of p2.csv, column 'reward' has 'much'" in cli("describe data").stderr


def test_one_person_in_several_files_is_asked_about(file):
    for run in (1, 2):
        file(
            "onset,choice,outcome 0,a,1 1,b,0",
            f"bids/sub-01/func/sub-01_task-x_run-{run}_events.tsv",
        )
        path = file("id,choice,reward 1,a,1 1,b,0", f"days/{run}.csv")
    file("participant_id,age sub-01,30", "bids/participants.tsv")
    for folder in (path.parent, path.parents[1] / "bids"):
        assert summary(answered(folder, 1))[:3] == (1, 2, 4)


def test_saving_as_csv_keeps_the_options_and_their_order(tmp_path):
    frame = small(participants=1).run().to_frame()
    trials = ibl.Trials(frame, ["safe", "never", "risky"])
    trials.save(tmp_path / "t.csv")
    again = read_trials(tmp_path / "t.csv")
    assert (again.options, again.columns) == (trials.options, trials.columns)


def test_compare_holds_fixed_what_is_set(cli):
    line = f"compare {CASES / 'one-file-each'} --policy win-stay-lose-shift --jobs 1 --out r.csv"
    assert cli(f"{line} --set stay=0.9").exit_code == 0
    assert pd.read_csv("r.csv").set_index("policy")["parameters"]["win-stay-lose-shift"] == 1
    assert "Did you mean 'stay'" in cli(f"{line} --set stai=0.9").stderr


@needs_real_data
@pytest.mark.parametrize("name", ["restless", "two-armed", "horizon", "instrumental", "retest"])
def test_the_public_tasks_read_with_no_options(name):
    path, keys = SHARED / f"tasks/{name}.csv", ["participant", "problem", "trial"]
    ours, theirs = (
        x.set_index(keys).sort_index() for x in (read_trials(path).to_frame(), pd.read_csv(path))
    )
    assert (
        ours[["choice", "outcome"]]
        .astype(float)
        .equals(theirs[["choice", "outcome"]].astype(float))
    )


def lab_table(people=3, trials=24):
    """Choices between two of four options, with a reward of 0 or 1."""
    rng, size = np.random.default_rng(5), people * trials
    pairs = rng.permuted(np.tile(list("ABCD"), (size, 1)), axis=1)[:, :2]
    return pd.DataFrame(
        {
            "subject": np.arange(size) // trials,
            "trial": np.arange(size) % trials + 1,
            "choice": pairs[:, 0],
            "reward": rng.integers(2, size=size),
        }
    ), pd.Series(pairs[:, 1])


@pytest.mark.parametrize("form", ["flags", "list", "letters", "paths", "unchosen"])
def test_each_way_of_listing_the_open_options_is_read(form):
    table, other = lab_table()
    chosen, first = table["choice"], table["trial"] % 2 == 0
    left, right = chosen.where(first, other), other.where(first, chosen)
    more = {
        "flags": {f"avail_{x}": (chosen.eq(x) | other.eq(x)).astype(int) for x in "ABCD"},
        "list": {"available": left + ", " + right},
        "letters": {"pair": left + right},
        "paths": {"leftimg": "img/" + left + ".png", "rightimg": "img/" + right + ".png"},
        "unchosen": {"unchosen_stim": other, "response": np.where(first, "left", "right")},
    }[form]
    renamed = {"choice": "chosen_stim"} if form == "unchosen" else {}
    frame = read_trials(table.assign(**more).rename(columns=renamed)).to_frame()
    assert frame["choice"].tolist() == chosen.tolist()
    for option in "ABCD":
        assert frame[f"open_{option}"].tolist() == (chosen.eq(option) | other.eq(option)).tolist()


@pytest.mark.parametrize(("code", "timed"), [(0, True), (-1, False), (999, False)])
def test_a_code_for_no_response_is_asked_about(code, timed):
    table, _ = lab_table()
    miss = table["trial"] % 7 == 0
    table["choice"] = (table["choice"].isin(["A", "B"]) + 1).mask(miss, code)
    table = table.assign(reward=table["reward"].mask(miss, 0))
    trials = answered(table.assign(rt=np.where(miss, np.nan, 0.5)) if timed else table, 1)
    assert repr(trials.options) == "(1, 2)"
    assert trials.to_frame()["choice"].isna().tolist() == miss.tolist()


def test_what_is_not_one_choices_outcome_is_asked_about():
    table, _ = lab_table()
    won, right = table.pop("reward"), table.index % 5 > 0
    totals = table.assign(win=won, points=10 * won.groupby(table["subject"]).cumsum())
    assert answered(totals, 1).mean_outcome() == pytest.approx(won.mean())
    coded = table.assign(reward=won.where(right, -999))
    assert answered(coded, 1).mean_outcome() == pytest.approx(won[right].mean())
    losses = table.assign(reward="$" + (50 * won).astype(str), moneylost=np.where(right, 0, 25))
    assert answered(losses, 1).mean_outcome() == pytest.approx(50 * won.mean() - 25 * 15 / 72)


@pytest.mark.parametrize("free", [0, None])
def test_a_forced_column_may_name_the_option(free):
    table, _ = lab_table()
    table["choice"], forced = table["choice"].map(ord) - 64, table["trial"] <= 4
    table["forced_option"] = table["choice"].where(forced, free)
    assert answered(table, 1).to_frame()["forced"].tolist() == forced.tolist()


def test_a_bandit_that_flips_is_asked_about():
    table, other = lab_table()
    table = table.rename(columns={"choice": "bandit"}).assign(response=other)
    assert answered(table, 1).to_frame()["choice"].tolist() == table["bandit"].tolist()


def test_payoffs_that_are_numbered_like_the_options_go_with_them_and_not_the_sides():
    rng = np.random.default_rng(1)
    left, side, pays = rng.integers(1, 3, 30), rng.integers(1, 3, 30), rng.random((2, 30))
    table = {"left_img": left, "right_img": 3 - left, "reward_1": pays[0], "reward_2": pays[1]}
    frame = answered(pd.DataFrame(table | {"response": side}), 2).to_frame()
    chosen = np.where(side == 1, left, 3 - left)
    assert frame["choice"].tolist() == chosen.tolist()
    assert frame["outcome"].tolist() == np.where(chosen == 1, *pays).tolist()
    assert frame["payoff_1"].tolist() == pays[0].tolist()


def test_files_of_one_persons_days_are_one_person_whatever_they_call_the_outcome(tmp_path):
    table, _ = lab_table(people=4)
    for at, own in table.groupby("subject"):
        own = own.drop(columns="subject").rename(columns={"reward": "points"} if at == 3 else {})
        own.to_csv(tmp_path / f"P{at // 2}_day{at % 2 + 1}.csv", index=False)
    assert summary(answered(tmp_path, 1)) == (2, 2, 96, 4, round(table["reward"].mean(), 4))


def test_loops_with_a_keyboard_each_are_all_read():
    table, _ = lab_table(people=1)
    keys, count, second = table["choice"], table["trial"] - 1, table["trial"] > 20
    loops = {"k1.keys": keys.mask(second), "k2.keys": keys.where(second)}
    counters = {"one.thisN": count.mask(second), "two.thisN": count.where(second) - 20}
    trials = answered(table[["reward"]].assign(**loops, **counters), 1)
    assert summary(trials) == (1, 2, 24, 4, round(table["reward"].mean(), 4))


def test_practice_that_jspsych_marks_on_one_screen_goes_with_its_outcome(tmp_path):
    table, screens = lab_table(people=1)[0], []
    for row in table.itertuples():
        screens += [
            {"task": "choice", "response": row.choice, "practice": row.trial <= 4},
            {"task": "feedback", "response": None, "reward": row.reward},
        ]
    own = [{"trial_type": "html", "trial_index": at} | x for at, x in enumerate(screens)]
    (path := tmp_path / "one.json").write_text(json.dumps(own))
    right = (1, 1, 20, 4, round(table["reward"][4:].mean(), 4))
    assert summary(answered(path, 1)) == right
    assert summary(read_trials(path, where={"practice": False})) == right
