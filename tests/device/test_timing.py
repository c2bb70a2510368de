from clverify.device import timing


def samples_when_each_takes(seconds, monkeypatch):
    executions = []

    def execute():
        executions.append(len(executions))
        return executions[-1]

    monkeypatch.setattr(timing, "perf_counter", lambda: seconds * len(executions))
    return timing.sample_times(execute)


def test_the_warm_up_is_dropped_and_samples_follow_the_time_taken(monkeypatch):
    assert samples_when_each_takes(1e-5, monkeypatch) == tuple(range(1, 26))
    assert samples_when_each_takes(0.05, monkeypatch) == (1, 2, 3, 4, 5)
    assert samples_when_each_takes(0.3, monkeypatch) == (1, 2)


def test_a_very_slow_kernel_runs_once(monkeypatch):
    assert samples_when_each_takes(5, monkeypatch) == (0,)
