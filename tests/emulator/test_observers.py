import numpy as np
import pytest
import snippets

from firstkernel import errors
from firstkernel.emulator import cuda, trace_launch, wording
from firstkernel.emulator.runtime.observer import Observer
from firstkernel.emulator.settings import override_settings
from firstkernel.pictures import draw_trace

KERNEL = """\
@cuda.jit
def kernel(out, a):
    i = cuda.grid(1)
    if i < 3:
        out[i] = a[2 * i]
    cuda.syncthreads()
"""


class Diary(Observer):
    def __init__(self):
        self.events = []

    def statement(self, group, site):
        self.events.append(("statement", site.line, group.size))

    def access(self, event):
        self.events.append(
            (event.operation.kind, event.operation.site.line, event.address.tolist())
        )

    def branch(self, group, site, taken):
        self.events.append(("branch", site.line, taken.tolist()))

    def barrier(self, group, site):
        self.events.append(("barrier", site.line, group.size))


def test_an_observer_is_told_of_each_step_with_its_line_and_lanes():
    diary = Diary()
    with override_settings(observers=(diary,)):
        snippets.load(KERNEL, cuda)["kernel"][1, 4](np.zeros(3), np.zeros(6))
    assert diary.events == [
        ("statement", 3, 4),
        ("statement", 4, 4),
        ("branch", 4, [True, True, True, False]),
        ("statement", 5, 3),
        ("read", 5, [0, 2, 4]),
        ("write", 5, [0, 1, 2]),
        ("statement", 6, 4),
        ("barrier", 6, 4),
    ]


def test_arithmetic_is_told_to_an_observer_that_asks():
    seen = []

    class Counter(Observer):
        wants_arithmetic = True

        def arithmetic(self, group, site, name, result, given):
            seen.append((name, result, group.size))

    with override_settings(observers=(Counter(),)):
        trace_of("out[cuda.threadIdx.x] = abs(out[cuda.threadIdx.x] * 2 + 1)")
    assert seen == [("abs", np.float64, 4), ("a*b+c", np.float64, 4)]


def trace_of(body):
    kernel = snippets.load(f"@cuda.jit\ndef kernel(out):\n    {body}", cuda)["kernel"]
    return trace_launch(kernel, (1, 4), (np.zeros(4),))


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("t = 1, 2\n    out[cuda.grid(1)] = t[cuda.grid(1)]", "bounds", "read t[2], and the tuple"),
        ("cuda.syncwarp(1)", "barrier", "Wrong mask: thread 1 of block 0 is not in the mask"),
        ("out[cuda.grid(1) + 1] = 1", "bounds", "wrote out[4], and out has 4 elements"),
    ],
)
def test_the_picture_words_a_fault_as_its_error_does(body, kind, words):
    with pytest.raises(errors.KernelBugError) as caught:
        trace_of(body)
    trace = caught.value.trace
    assert (trace.fault.kind, trace.fault.severity) == (kind, "error")
    assert words in wording.describe_fault(trace.fault, trace, wording.PAST_ACCESS_VERBS)
    assert words in draw_trace(trace).description


def test_a_warning_is_data_and_text():
    with pytest.warns(errors.KernelWarning):
        trace = trace_of("out[cuda.grid(1) - 1] = 1")
    (warning,) = trace.suspicions
    assert (warning.kind, warning.severity, warning.site.line) == ("wrap", "warning", 3)
    assert (warning.name, warning.index, warning.culprits[0].thread) == ("out", (-1,), 0)
    assert trace.warnings == [warning.message]
