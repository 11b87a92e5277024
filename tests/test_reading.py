import functools
import hashlib
import http.server
import threading
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import GAMBLE, ROOT, small
from hypothesis import example, given
from hypothesis import strategies as st

from ibl_abm import (
    InputError,
    Sampling,
    Trials,
    fetch_tpt,
    load_scenario,
    read_tpt,
    read_trials,
    read_wide,
    tpt,
)
from ibl_abm.data.readers import archives, sources

SHARED = ROOT.parent / "shared/data"
needs_real_data = pytest.mark.skipif(not SHARED.exists(), reason="the raw data are not at hand")

CLEAN = "subject,trial,response,reward\nZoë,1,risky,1.5\nZoë,2,safe,-2\nBo,1,safe,1200.25\n"
EXPECTED = [["Zoë", 1, 1, "risky", 1.5], ["Zoë", 1, 2, "safe", -2], ["Bo", 1, 1, "safe", 1200.25]]


@pytest.fixture
def read(tmp_path):
    def read(text, columns=None, encoding="utf-8", **options):
        (tmp_path / "data.csv").write_bytes(text.encode(encoding))
        return read_trials(tmp_path / "data.csv", columns, **options)

    return read


def rows(trials, *names):
    frame = trials.to_frame()
    return frame[list(names or frame)].astype(object).where(frame.notna(), None).to_numpy().tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("1200.25", '"1,200.25"').replace(",1,", ",1.0,"),
        CLEAN.replace("subject,trial", "Subj ID,Trial_No").replace("2,safe", "2,SAFE"),
        "Study 2: subject and trial data\n\n" + CLEAN.replace("-2\n", "-2\n\n,,,\n"),
        CLEAN + "Total,4,,1199.75\n",
        CLEAN.replace("Bo", "subject,trial,response,reward\nBo"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text, encoding):
    assert rows(read(text, encoding=encoding)) == EXPECTED


def test_workbooks_parquet_and_frames(read, tmp_path):
    frame = read(CLEAN).to_frame().drop(columns="problem")
    frame.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["x"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    for source in (tmp_path / "t.parquet", tmp_path / "t.xlsx", frame.set_index("participant")):
        assert rows(read_trials(source)) == EXPECTED


def test_order_gaps_misses_and_other_columns(read):
    text = "id,trial,choice,points,rt\n007,3,2,5,0.4\n007,0,1,,0.5\n"
    text += "7,0,timeout,,\n7,1,-1,0,\n7,2,1,1,\n"
    trials = read(text, missed=[-1])
    assert rows(trials, "participant", "trial", "choice", "outcome", "rt") == [
        ["007", 1, 1, None, 0.5],
        ["007", 4, 2, 5, 0.4],
        ["7", 1, None, None, None],
        ["7", 2, None, 0, None],
        ["7", 3, 1, 1, None],
    ]
    assert np.isnan(trials.a_rate()), "no two choices follow each other"


BLOCKS = "id,block,trial,choice,reward\n1,2,1,a,3\n1,1,1,a,1\n1,1,2,b,2\n"


def test_the_user_says_whether_a_block_is_a_new_problem_or_a_pause(read):
    with pytest.raises(InputError, match=r"(?s){'problem': 'block'}.*{'problem': None}"):
        read(BLOCKS)
    keys = ("problem", "trial", "outcome")
    assert rows(read(BLOCKS, {"problem": "Block"}), *keys) == [[2, 1, 3], [1, 1, 1], [1, 2, 2]]
    paused = read(BLOCKS, {"problem": None})
    assert rows(paused, *keys) == [[1, 1, 1], [1, 2, 2], [1, 3, 3]]
    assert "only with each participant; block is only a pause" in paused.describe()


def test_one_count_through_all_problems_restarts_in_each(read):
    text = "id,game,trial,choice,reward\n" + "".join(
        f"1,{game},{trial},a,0\n" for game, trial in zip("xyxyy", (1, 2, 3, 4, 6), strict=True)
    )
    assert rows(read(text, options="ab"), "problem", "trial") == [
        ["x", 1],
        ["x", 2],
        ["y", 1],
        ["y", 2],
        ["y", 4],
    ]


def test_sessions_come_before_blocks_and_problems_as_they_were_played(read):
    text = "id,block,session,trial,choice,reward\n1,1,1,1,a,1\n1,2,1,1,b,2\n1,1,2,1,a,3\n"
    assert rows(read(text, {"problem": None}), "outcome") == [[1], [2], [3]]
    assert rows(read("id,game,trial,choice,reward\n1,A,2,a,0\n1,B,1,b,0\n"), "problem") == [
        ["B"],
        ["A"],
    ]


def test_none_can_be_an_option_and_a_miss_any_number(read):
    trials = read("id,choice,reward,Foregone all\n1,none,1,5\n1,all,2,\n1,none,3,6\n")
    assert rows(trials, "choice", "forgone_all") == [["none", 5], ["all", None], ["none", 6]]
    assert read("id,choice,reward\n1,-1,0\n1,1,2\n", missed=[-1.0], options=[1, 2]).rate(1) == 1


def test_forgone_outcomes_and_feedback(read):
    trials = read("id,choice,payoff,foregone,feedback\n1,a,1,5,no\n1,b,1,6,yes\n")
    assert rows(trials, "feedback", "forgone_a", "forgone_b") == [[False, None, 5], [True, 6, None]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Zoë,2,safe,1\n", "row 3 and row 5, column 'trial'"),
        (CLEAN + "Bo,2,safe,lots\n", "row 5, column 'reward' has 'lots'"),
        (CLEAN + "Bo,2,safe,inf\n", "row 5, column 'reward'"),
        (CLEAN + "Bo,2.5,safe,1\n", "row 5, column 'trial' has '2.5'"),
        (CLEAN + ",2,safe,1\n", "row 5, column 'subject' is empty"),
        (CLEAN + "bo,2,safe,1\n", "other capitals"),
        (CLEAN + "Bo,2,safe,1,5\n", "row 5 has more cells"),
        (CLEAN + "Bo,2,99,\n", r"missed=\['99'\]"),
        (CLEAN + "Bo,2,None,-1\n", "If it means a missed trial"),
        ("id,trial,choice,reward\n" + "".join(f"1,{3 * n},a,1\n" for n in range(6)), "screens"),
        ("id,blocks.thisN,choice,reward\n1,0,a,1\n1,1,a,1\n", "or only a pause"),
        (CLEAN.replace("reward", "x"), "no column is named as the outcome.*'x'"),
        (CLEAN.replace("trial", "payoff"), "the outcome could be 'payoff' or 'reward'"),
        (CLEAN.replace("trial", "reward"), "two columns are named"),
        ("id;choice;reward\n1;a;1,250\n1;b;100\n", "row 2, column 'reward': 1,250 may"),
        ("id,choice,reward,feedback\n1,a,1,1\n1,b,0,0\n", "may mean a win"),
        ("id,choice,reward\n", "no trials"),
        ("", "empty"),
    ],
)
def test_what_is_wrong_or_unclear_is_named(read, text, message):
    with pytest.raises(InputError, match=f"(?s)data.csv: .*{message}"):
        read(text)


def test_a_zip_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", "0" * 100_000)
    with pytest.raises(InputError, match="holds 100,000 bytes"):
        read_trials(tmp_path / "t.xlsx")


@given(st.binary(max_size=60), st.text(',;"\n\t1a.-', max_size=40))
@example(b"", "1,1")
def test_any_bytes_give_trials_or_a_clear_error(tmp_path_factory, junk, cells):
    path = tmp_path_factory.mktemp("fuzz") / "t.csv"
    for content in (junk, b"id,trial,choice,reward\n" + cells.encode()):
        path.write_bytes(content)
        try:
            assert len(read_trials(path)) > 0
        except InputError as error:
            assert str(path) in str(error)


def odd_trials():
    frame = small(trials=4, participants=2).run().to_frame()
    frame["choice"] = [(1, 2), "=1+1", 3, None] * 2
    frame["shape"] = [(0.5, 1)] * 8
    trials = Trials(
        frame.assign(when=pd.Timestamp("2020-01-01").as_unit("us"), note="<b>"),
        [3, (1, 2), "=1+1", "x"],
    )
    trials.info = {"seed": 1, "attributes": ["shape"], "columns": {"trial": ["t"]}}
    return trials.where(trial=[2, 4])


@pytest.mark.parametrize(
    "make", [odd_trials, lambda: small(problems=[Sampling(GAMBLE)], feedback="full").run()]
)
def test_saved_trials_reopen_without_loss(tmp_path, make):
    trials = make()
    trials.save(tmp_path / "t.parquet")
    again = read_trials(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(again.to_frame(), trials.to_frame())
    assert (again.options, again.info, again.a_rate()) == (
        trials.options,
        trials.info,
        trials.a_rate(),
    )


def test_a_file_of_format_1_opens():
    trials = read_trials(ROOT / "tests/stored/trials-1.parquet")
    pd.testing.assert_frame_equal(
        trials.to_frame().drop(columns="outcome"), odd_trials().to_frame().drop(columns="outcome")
    )
    assert (trials.options, trials.a_rate()) == ((3, (1, 2), "=1+1", "x"), 1)


def test_text_that_looks_like_a_formula_reads_back_unchanged(tmp_path):
    frame = small(trials=2, participants=1).run().to_frame()
    trials = Trials(frame.assign(participant="=1+1", choice=["-a", "'@b"]))
    trials.save(tmp_path / "t.csv")
    assert read_trials(tmp_path / "t.csv").to_frame().equals(trials.to_frame())


def test_wide_tables(tmp_path):
    tables = {"c": '"C_1","C_2"\n"s1",1,2\n"s2",2,\n', "w": '"W_1","W_2"\n"s2",5,\n"s1",10,20\n'}
    for name, text in (
        tables | {"l": "who,1,2\ns1,0,-50\ns2,-1,\n", "p": ",age\ns2,30\ns1,20\n"}
    ).items():
        (tmp_path / name).write_text(text)
    trials = read_wide(tmp_path / "c", [tmp_path / "w", tmp_path / "l"], tmp_path / "p")
    assert rows(trials) == [
        ["s1", 1, 1, 1, 10, 20],
        ["s1", 1, 2, 2, -30, 20],
        ["s2", 1, 1, 2, 4, 30],
    ]


def test_the_archive_is_fetched_once_and_checked(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(
            "Exp1.txt", " 44 12 1 1 20 .9 9 19 1 9\n 44 12 2 1 20 .9 9 19 0 0\n 1 9 1\n"
        )
    digest = hashlib.sha256((tmp_path / "a.zip").read_bytes()).hexdigest()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(archives, "ADDRESS", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(
            archives, "ARCHIVES", {"bad": ("a.zip", "0" * 64), "good": ("a.zip", digest)}
        )
        with pytest.raises(InputError, match="does not match"):
            fetch_tpt("bad")
        fetch_tpt("good")
        server.shutdown()
    found = rows(read_tpt(fetch_tpt("good")), "participant", "problem", "choice", "outcome")
    assert found == [["Exp1", 44, "risky", 9], ["Exp1", 44, None, None]]


def test_describe_points_at_what_is_suspicious(cli):
    lines = [f"{who},{'ab'[trial % 2 * who]},{trial}" for who in (0, 1) for trial in range(30)]
    Path("t.csv").write_text("\n".join(["id,choice,points", *lines, "1,9,0"]))
    output = cli("describe t.csv").output
    for text in ("'9' is seldom chosen", "running total", "always chose the same option: 0"):
        assert text in output
    assert "seldom" not in cli("describe t.csv --missed 9").output


@needs_real_data
def test_the_tpt_archive_gives_the_shipped_rates():
    rates, human = read_tpt(SHARED / "tpt-raw/RawDecExpEst.zip").rates(), tpt.human("estimation")
    for ours, shipped in ((rates.by_problem, human.by_problem), (rates.by_trial, human.by_trial)):
        pd.testing.assert_frame_equal(ours, shipped, atol=1e-6)
    assert "100 missed" in read_tpt(SHARED / "tpt-raw/competition-sample").describe()


@needs_real_data
@pytest.mark.parametrize(
    ("n", "people", "good"), [(95, 15, 0.5705), (100, 504, 0.5381), (150, 98, 0.5601)]
)
def test_the_iowa_data(n, people, good):
    choices, wins, losses, index = (
        SHARED / f"iowa/{x}_{n}.csv" for x in ("choice", "wi", "lo", "index")
    )
    trials = read_wide(choices, [wins, losses], index)
    assert (len(trials), trials.rate([3, 4])) == (people * n, pytest.approx(good, abs=5e-5))


@needs_real_data
def test_the_cpc18_data():
    trials = read_trials(next((SHARED / "cpc18").glob("*.csv")), {"choice": "B"})
    frame = trials.to_frame()
    assert (len(frame), frame["participant"].nunique()) == (3750, 30)
    assert trials.rate(1) == pytest.approx(0.4939, abs=5e-5)
    assert frame["feedback"].equals(frame["trial"] > 5)


def test_small_files_that_would_fill_memory_are_refused(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="row 1,048,576, column 16,384"):
        read_trials(tmp_path / "far.xlsx")
    monkeypatch.setattr("ibl_abm.data.readers.sources.MAX_ROWS", 10_000)
    pd.DataFrame({"choice": ["x" * 1000] * 9000}).to_parquet(tmp_path / "long.parquet")
    with pytest.raises(InputError, match="9,000 rows of 1 columns are too much"):
        read_trials(tmp_path / "long.parquet")


def test_text_that_looks_the_same_is_the_same(tmp_path):
    rows = ["1,a b,caf\u00e9,1", "1,a\u00a0b,cafe\u0301,2"]
    (tmp_path / "t.csv").write_text("\n".join(["id,problem,choice,reward", *rows]), "utf-8")
    frame = read_trials(tmp_path / "t.csv", options=["caf\u00e9", "tea"]).to_frame()
    assert frame[["problem", "choice"]].to_numpy().tolist() == [["a b", "caf\u00e9"]] * 2


def test_a_true_minus_sign_does_not_make_utf_8_look_like_another_encoding(tmp_path):
    trials = load_scenario("rare-events")(participants=2, trials=6, rng=1).run()
    text = trials.to_frame().to_csv(index=False)
    (tmp_path / "t.csv").write_text(text.replace(",-", ",\N{MINUS SIGN}"), "utf-8")
    assert read_trials(tmp_path / "t.csv").mean_outcome() == trials.mean_outcome()
