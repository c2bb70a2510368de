import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from built_in import gather
from made_runs import CPU, GPU, row, run, saved

from clverify.harness.cases.overrides import Overrides
from clverify.harness.cases.shards import Shard, work_of
from clverify.harness.results.run import Planned
from clverify.harness.results.run_files.merging import merge
from clverify.harness.results.run_files.reading import read_run
from clverify.reference.errors import InputError

CASES = gather(["smoke", "resnet50"], Overrides()).cases
IDS = [f"softmax:input={size}x9" for size in (1, 2, 3)]


def parts(cases, count):
    return [{case.id for case in Shard(n, count).of(cases)} for n in range(1, count + 1)]


@pytest.mark.parametrize("count", [1, 2, 3, 7, 16, 250])
def test_shards_are_complete_even_and_free_of_order(count):
    found = parts(CASES, count)
    assert sorted(case for part in found for case in part) == sorted(case.id for case in CASES)
    assert max(map(len, found)) - min(map(len, found)) <= 1
    assert parts(random.Random(0).sample(CASES, len(CASES)), count) == found


def test_large_cases_are_spread():
    cases = gather(["resnet50"], Overrides.parse(batch="1,32")).cases
    loads = [sum(map(work_of, Shard(n, 4).of(cases))) for n in range(1, 5)]
    assert max(loads) < 1.1 * sum(loads) / 4


def test_one_case_more_moves_few_others():
    before, after = parts(CASES[1:], 4), parts(CASES, 4)
    assert sum(len(old - new) for old, new in zip(before, after, strict=True)) < len(CASES) / 10


@pytest.mark.parametrize("text", ["0/4", "5/4", "1/0", "2", "a/b", "1/2/3", "1/99999", ""])
def test_an_impossible_shard_is_refused(text):
    with pytest.raises(InputError, match="I from 1 to N"):
        Shard.parse(text)


def shard(number, ids=IDS, done=1, **facts):
    cases = [Planned(case, *(1, done) if n == number else (0, 0)) for n, case in enumerate(ids, 1)]
    return run(*[row(case=ids[number - 1])] * done, cases=cases, shard=[number, len(ids)], **facts)


def merged(tmp_path, *runs):
    paths = [saved(each, tmp_path / f"{index}.db") for index, each in enumerate(runs)]
    merge([read_run(path) for path in paths], tmp_path / "all.db", overwrite=False)
    return read_run(tmp_path / "all.db")


@pytest.mark.parametrize(
    ("runs", "advice"),
    [
        ([shard(1), shard(3)], "missing shard 2/3"),
        ([shard(1), shard(2), shard(2), shard(3)], "shard 2/3 is doubled"),
        ([shard(1), shard(2, IDS[:2])], "is shard 2/2"),
        ([shard(1), shard(2), shard(3, seed=5)], r"differ in seed \(0 and 5\)"),
        ([shard(1), shard(2), shard(3, [*IDS[:2], "softmax:input=4x4"])], "different sweeps"),
        ([shard(1), shard(2, IDS[1::-1] + IDS[2:]), shard(3)], "do not add up"),
        (
            [
                shard(1, IDS[:2]),
                replace(shard(2, IDS[:2]), cases=[Planned(IDS[0], 0), Planned(IDS[1], 2, 2)]),
            ],
            "numbers of devices",
        ),
        ([shard(1), run(row())], "is no shard"),
        ([run(row()), run(row())], "on intel is doubled"),
    ],
)
def test_runs_that_do_not_make_a_whole_are_refused(tmp_path, runs, advice):
    with pytest.raises(InputError, match=advice):
        merged(tmp_path, *runs)
    assert not (tmp_path / "all.db").exists()


def test_a_shard_that_was_stopped_leaves_the_whole_incomplete(tmp_path):
    whole = merged(tmp_path, shard(3), shard(2, done=0), shard(1))
    assert ([each.case for each in whole.rows], whole.unfinished_cases) == (IDS[::2], IDS[1:2])
    assert whole.shard is None


def test_different_devices_with_one_id_stay_apart(tmp_path):
    whole = merged(tmp_path, shard(1), replace(shard(2), devices={"intel": GPU}), shard(3))
    assert [each.device for each in whole.rows] == ["intel", "intel/2", "intel"]
    assert whole.devices == {"intel": CPU, "intel/2": GPU}


@pytest.mark.parametrize(("kind", "unfinished"), [(CPU, []), (GPU, IDS[1:2])])
def test_a_stopped_run_is_made_whole_by_the_rest_on_the_same_device(tmp_path, kind, unfinished):
    stopped = run(row(case=IDS[0]), cases=[Planned(IDS[0], 1, 1), Planned(IDS[1], 1, 0)])
    rest = run(row(case=IDS[1]), devices={"intel": kind})
    assert merged(tmp_path, stopped, rest).unfinished_cases == unfinished


def test_the_journal_of_a_killed_run_does_not_reach_its_replacement(tmp_path):
    out = saved(run(*(row(f"kernel{n}") for n in range(500))), tmp_path / "out.db")
    with closing(sqlite3.connect(out)) as database:
        database.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE results SET message = 'x'")
        journal = Path(f"{out}-journal").read_bytes()
    Path(f"{out}-journal").write_bytes(journal)
    merge([read_run(saved(run(row()), tmp_path / "one.db"))], out, overwrite=True)
    assert read_run(out).rows == [row()]
