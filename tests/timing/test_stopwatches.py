import numpy as np
import pytest

import firstkernel
from firstkernel.timing import GpuTimer, Timing, benchmark, format_seconds


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0, "0 ns"),
        (2.5e-8, "25 ns"),
        (4.6e-6, "4.60 µs"),
        (9.996e-6, "10.0 µs"),
        (1e-4, "100 µs"),
        (9.9996e-4, "1.00 ms"),
        (0.0521, "52.1 ms"),
        (1234, "1,230 s"),
    ],
)
def test_times_are_written_with_three_digits(seconds, text):
    assert format_seconds(seconds) == text


def test_timer_waits_for_the_work_and_counts_the_launch(model_gpu):
    with GpuTimer() as timer:
        model_gpu.launch(0.002)
    assert timer.seconds == pytest.approx(0.002035)
    assert model_gpu.host >= model_gpu.idle_from
    assert "emulator" not in repr(timer)


def test_timer_has_no_time_inside_its_block(model_gpu):
    timer = GpuTimer()
    with timer:
        pass
    with timer, pytest.raises(RuntimeError, match="after the block"):
        _ = timer.seconds


def test_timer_lets_an_error_through_and_keeps_no_time(model_gpu):
    with pytest.raises(ZeroDivisionError), GpuTimer() as timer:
        _ = 1 / 0
    assert repr(timer) == "GpuTimer (no time yet)"


@pytest.mark.parametrize("kernel", [1e-6, 4.6e-6, 80e-6, 1e-3, 0.2])
@pytest.mark.parametrize("python", [5e-6, 35e-6, 400e-6])
def test_benchmark_reads_the_kernel_whatever_a_launch_costs(model_gpu, kernel, python):
    timing = benchmark(model_gpu.launch, kernel, python, repeats=3)
    assert timing.median == pytest.approx(kernel, rel=0.01)
    assert timing.host == pytest.approx(python)
    assert len(timing.samples) == 3


def test_benchmark_leaves_out_the_first_call(model_gpu):
    compile_times = [0.3]
    timing = benchmark(lambda: model_gpu.launch(5e-6, compile_times.pop() if compile_times else 0))
    assert max(timing.samples) == pytest.approx(5e-6, rel=0.01)


def test_a_call_that_waits_for_the_gpu_is_timed_whole(model_gpu):
    def launch_and_wait():
        model_gpu.launch(400e-6, python_seconds=100e-6)
        model_gpu.synchronize()

    assert benchmark(launch_and_wait).median == pytest.approx(500e-6, rel=0.01)


def test_one_slow_sample_moves_neither_median_nor_spread():
    timing = Timing((1e-6, 2e-6, 3e-6, 4e-6, 1.0), host=35e-6, emulated=False)
    assert repr(timing) == (
        "median 3.00 µs, spread 2.00 µs on the GPU; a call keeps Python busy for 35.0 µs"
    )


def test_benchmark_refuses_the_result_of_a_launch():
    with pytest.raises(TypeError, match="don't launch the kernel yourself"):
        benchmark(None)


@pytest.mark.parametrize("repeats", [0, -1, 2.5, "3"])
def test_benchmark_refuses_odd_repeats(repeats):
    with pytest.raises(ValueError, match="whole number"):
        benchmark(print, repeats=repeats)


def add_one(out):
    out[0] += 1


def test_both_stopwatches_say_when_they_timed_the_emulator(no_gpu):
    launch, d_out = no_gpu.jit(add_one)[1, 1], no_gpu.to_device(np.zeros(1))
    with GpuTimer() as timer:
        launch(d_out)
    timing = benchmark(launch, d_out, repeats=2)
    for result in (timer, timing):
        assert result.emulated
        assert "the emulator on the CPU: not a GPU's time" in str(result)
    assert timer.seconds > 0
    assert timing.median > 0


@pytest.mark.gpu
def test_both_stopwatches_run_on_a_card():
    cuda = firstkernel.cuda
    stream, d_out = cuda.stream(), cuda.to_device(np.zeros(1))
    kernel = cuda.jit(add_one)
    with GpuTimer(stream) as timer:
        kernel[1, 1, stream](d_out)
    timing = benchmark(kernel[1, 1], d_out, repeats=3)
    assert not timer.emulated
    assert not timing.emulated
    assert 0 < timing.median < timer.seconds  # the timer's launch had to compile
    assert d_out.copy_to_host()[0] > 3
