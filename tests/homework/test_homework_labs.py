"""Answers to labs.py: right ones of many styles get their marks, and wrong ones do not."""

from pathlib import Path

import pytest

from firstkernel.backend import swap
from firstkernel.homework import handout, loading, verifying
from firstkernel.judging import provenance

LABS = Path(__file__).with_name("labs.py")
HELPERS = """
@cuda.jit
def scale(out, a, factor):
    i = cuda.grid(1)
    if i < a.size:
        out[i] = factor * a[i]

def through(a, factor=1):
    flat = np.ascontiguousarray(a).ravel()
    d_out = cuda.device_array_like(flat)
    scale[cover(max(1, flat.size))](d_out, cuda.to_device(flat), factor)
    return d_out.copy_to_host().reshape(a.shape)

@cuda.jit
def gather(out, a, places):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[places[i]]

@cuda.jit
def store(out, value):
    out[0] = value

@cuda.jit
def exchange(keys, j, k):
    i = cuda.grid(1)
    if i < keys.size and i ^ j > i and (keys[i] > keys[i ^ j]) == (i & k == 0):
        keys[i], keys[i ^ j] = keys[i ^ j], keys[i]

def bitonic(a):
    keys = np.full(1 << (a.size - 1).bit_length(), np.inf, np.float32)
    keys[: a.size] = a
    d_keys, k = cuda.to_device(keys), 2
    while k <= keys.size:
        for shift in range(1, k.bit_length()):
            exchange[cover(keys.size)](d_keys, k >> shift, k)
        k *= 2
    return d_keys.copy_to_host()[: a.size]

@cuda.jit
def serial_scan(a):
    for i in range(1, a.size):
        a[i] += a[i - 1]

@cuda.jit
def atomic_max(out, a):
    i = cuda.grid(1)
    if i < a.size:
        cuda.atomic.max(out, 0, a[i])

def max_from(start, a):
    out = np.full(1, start, np.float32)
    atomic_max[cover(a.size)](out, a)
    return out[0]
"""
SERIAL_MAXIMUM = """
@cuda.jit
def alone(out, a):
    best = START
    for value in a:
        best = max(best, value)
    out[0] = best

def answer(a):
    out = np.zeros(1, np.float32)
    alone[1, 1](out, a)
    return out
"""

RIGHT = {
    "sort: padded, in place, and no launch for one element": "answer = bitonic",
    "sort: until nothing moves": """
@cuda.jit
def swap_pairs(a, moved, first):
    i = 2 * cuda.grid(1) + first
    if i + 1 < a.size and a[i] > a[i + 1]:
        a[i], a[i + 1] = a[i + 1], a[i]
        cuda.atomic.max(moved, 0, 1)

def answer(a):
    if a.size > 40:
        return sort(a)
    d_a, moved = cuda.to_device(a), np.ones(1, np.int32)
    while moved[0]:
        moved[0] = 0
        for first in (0, 1):
            swap_pairs[cover(a.size)](d_a, moved, first)
    return d_a.copy_to_host()
""",
    "sort: back through the host, and checked there": """
def answer(a):
    result = through(sort(through(a, -1))[::-1], -1).astype(float)
    assert np.array_equal(result, np.sort(a))
    return result
""",
    "maximum: atomics": "answer = lambda a: float(max_from(-np.inf, a))",
    "maximum: from the first element": "answer = lambda a: max_from(a[0], a)",
    "maximum: partial results sent again": """
def answer(a):
    return max_from(-np.inf, maxima_of_blocks(a).copy_to_host())
""",
    "maximum: in place": """
@cuda.jit
def fold(a, half, n):
    i = cuda.grid(1)
    if i + half < n and a[i + half] > a[i]:
        a[i] = a[i + half]

def answer(a):
    d_a, n = cuda.to_device(a), a.size
    while n > 1:
        fold[cover(n)](d_a, (n + 1) // 2, n)
        n = (n + 1) // 2
    return d_a.copy_to_host()[0]
""",
    "maximum: in chunks, through one buffer": """
def answer(a):
    d_best, d_part = cuda.to_device(np.float32([-np.inf])), cuda.device_array(1000, np.float32)
    for part in np.split(a, range(1000, a.size, 1000)):
        d_part[: part.size].copy_to_device(part)
        atomic_max[cover(part.size)](d_best, d_part[: part.size])
    return d_best.copy_to_host()
""",
    "maximum: mapped memory": """
def answer(a):
    mapped, best = cuda.mapped_array(a.size, np.float32), cuda.mapped_array(1, np.float32)
    mapped[:], best[0] = a, -np.inf
    atomic_max[cover(a.size)](best, mapped)
    cuda.synchronize()
    return best[0]
""",
    "maximum: cuda.reduce": "answer = lambda a: cuda.reduce(lambda x, y: max(x, y))(a, init=a[0])",
    "shared_maximum: all on the device": "answer = maximum",
    "scan: one thread scans the chunks' totals": """
@cuda.jit
def scan_chunks(a, totals):
    chunk = cuda.grid(1)
    if chunk < totals.size:
        last = min(16 * chunk + 16, a.size) - 1
        for i in range(16 * chunk, last):
            a[i + 1] += a[i]
        totals[chunk] = a[last]

@cuda.jit
def add_offsets(a, totals):
    i = cuda.grid(1)
    if 16 <= i < a.size:
        a[i] += totals[i // 16 - 1]

def answer(a):
    d_a, d_totals = cuda.to_device(a.astype(np.int64)), cuda.device_array(ceil_div(a.size, 16))
    scan_chunks[cover(d_totals.size)](d_a, d_totals)
    serial_scan[1, 1](d_totals)
    add_offsets[cover(a.size)](d_a, d_totals)
    return d_a.copy_to_host()
""",
    "product: padded, with b transposed on the host": """
def answer(a, b):
    padded = np.pad(a, ((0, 3), (0, 0)))
    d_out = cuda.device_array((len(padded), b.shape[1]))
    multiply[cover(d_out.size)](d_out, padded, np.asfortranarray(b))
    return d_out.copy_to_host()[: len(a)].astype(np.float32)
""",
    "transpose: by a table of indices": """
def answer(a):
    out, places = np.empty(a.size, np.float32), np.arange(a.size).reshape(a.shape).T.ravel()
    gather[cover(a.size)](out, a.ravel(), places)
    return out.reshape(a.shape[::-1])
""",
    "transpose: as integers": "answer = lambda a: transpose(a.view(np.uint32)).view(np.float32)",
    "histogram: widened on the host": "answer = lambda a: histogram(a.astype(int))",
    "positives: in another order, as a list": """
@cuda.jit
def from_the_end(kept, places, count, a):
    i = cuda.grid(1)
    if i < a.size and a[i] > 0:
        slot = a.size - 1 - cuda.atomic.add(count, 0, 1)
        kept[slot], places[slot] = a[i], i

def answer(a):
    kept, places, count = np.zeros_like(a), np.zeros(a.size, int), np.zeros(1, np.int32)
    from_the_end[cover(a.size)](kept, places, count, a)
    return [kept[a.size - count[0] :], places[a.size - count[0] :]]
""",
    "argmax: the first of several": """
@cuda.jit
def find_first(place, a, value):
    i = cuda.grid(1)
    if i < a.size and a[i] == value:
        cuda.atomic.min(place, 0, i)

def answer(a):
    place = np.full(1, a.size, np.int32)
    find_first[cover(a.size)](place, a, float(max_from(-np.inf, a)))
    return place[0]
""",
    "center: the mean sent as an array": """
@cuda.jit
def subtract(a, total):
    i = cuda.grid(1)
    if i < a.size:
        a[i] -= total[0] / a.size

def answer(a):
    total, out = np.zeros(1), a.copy()
    add_up[cover(a.size)](total, a)
    subtract[cover(a.size)](out, total)
    return out
""",
    "center: the mean worked out on the host, and sent as an array": """
@cuda.jit
def subtract(a, mean):
    i = cuda.grid(1)
    if i < a.size:
        a[i] -= mean[0]

def answer(a):
    total, out = np.zeros(1), a.copy()
    add_up[cover(a.size)](total, a)
    subtract[cover(a.size)](out, total / a.size)
    return out
""",
    "maximum: the host masks the element that a kernel found": """
def answer(a):
    place, rest = argmax(a), a.copy()
    rest[place] = -np.inf
    return max_from(max_from(-np.inf, a), rest)
""",
    "histogram: one thread of each block clears its bins": """
@cuda.jit
def private_tally(counts, a):
    bins, t = cuda.shared.array(256, np.int32), cuda.threadIdx.x
    for b in range(256 if t == 0 else 0):
        bins[b] = 0
    cuda.syncthreads()
    if cuda.grid(1) < a.size:
        cuda.atomic.add(bins, a[cuda.grid(1)], 1)
    cuda.syncthreads()
    if t < 256:
        cuda.atomic.add(counts, t, bins[t])

def answer(a):
    counts = np.zeros(256, np.int32)
    private_tally[ceil_div(a.size, 512), 512](counts, a)
    return counts
""",
    "csr: padded": """
def answer(starts, places, values, x):
    places, values = (np.pad(a, (0, 4096 - a.size)) for a in (places, values))
    return csr(starts, places, values, x)
""",
}

NO_KERNEL_PUT, SENT, COPIES = "no kernel put", "sent numbers that the host", "only copy"
WRONG = {
    "sort: on the host, after a copy": (COPIES, "answer = lambda a: np.sort(through(a))"),
    "sort: on the host, before a copy": (COPIES, "answer = lambda a: through(np.sort(a))"),
    "sort: between two real kernels": (
        SENT,
        "answer = lambda a: through(np.sort(through(a, 2)), 0.5)",
    ),
    "sort: halves on the device, merged on the host": (
        NO_KERNEL_PUT,
        "answer = lambda a: np.sort(np.hstack([sort(h) for h in np.array_split(a, 2) if h.size]))",
    ),
    "sort: gathered in the host's order": (
        SENT,
        """
def answer(a):
    out = np.empty_like(a)
    gather[cover(a.size)](out, a, np.argsort(a))
    return out
""",
    ),
    "sort: loses ties": (
        "garbage|Race",
        """
@cuda.jit
def ranks(out, a):
    i = cuda.grid(1)
    if i < a.size:
        rank = 0
        for j in range(a.size):
            rank += a[j] < a[i]
        out[rank] = a[i]

def answer(a):
    d_out = cuda.device_array_like(a)
    ranks[cover(a.size)](d_out, a)
    return d_out.copy_to_host()
""",
    ),
    "maximum: of a copy": (COPIES, "answer = lambda a: through(a).max()"),
    "maximum: of the blocks', on the host": (
        NO_KERNEL_PUT,
        "answer = lambda a: maxima_of_blocks(a).copy_to_host().max()",
    ),
    "maximum: passed as a number": (
        SENT,
        """
def answer(a):
    out = np.zeros(1, np.float32)
    maxima_of_blocks(a)
    store[1, 1](out, float(a.max()))
    return out[0]
""",
    ),
    "maximum: compiled into a kernel": (
        SENT,
        """
def answer(a):
    out, largest = np.zeros(1, np.float32), float(a.max()) + 1

    @cuda.jit
    def kernel(out, a):
        out[0] = largest - 1 + 0 * a[0]

    kernel[1, 1](out, a)
    return out[0]
""",
    ),
    "maximum: the start is the answer": (
        "no kernel runs",
        "answer = lambda a: max_from(a.max(), a)",
    ),
    "maximum: finished on the host, and sent through a kernel": (
        SENT,
        "answer = lambda a: through(through(a, 4).max(keepdims=True) / 2, 0.5)",
    ),
    "maximum: starts at 0": ("should be -", "answer = lambda a: max_from(0, a)"),
    "shared_maximum: of a copy": (COPIES, "answer = lambda a: through(a).max()"),
    "shared_maximum: the kernel's result is ignored": (
        "no kernel runs",
        "answer = lambda a: (maxima_of_blocks(a), a.max())[1]",
    ),
    "shared_maximum: over a program's budget": (
        "count of atomics is 1,024, and the budget is 4",
        "answer = lambda a: max_from(-np.inf, a)",
    ),
    "shared_maximum: over one thread's budget": (
        "memory 1,025 times, and the budget for one thread is 300",
        SERIAL_MAXIMUM.replace("START", "-np.inf"),
    ),
    "scan: one thread": (
        "must share the work",
        """
def answer(a):
    out = a.copy()
    serial_scan[1, 1](out)
    return out
""",
    ),
    "scan: on the host": (SENT, "answer = lambda a: through(2 * np.cumsum(a), 0.5)"),
    "product: stores the host's, while it reads the inputs": (
        f"{COPIES}|{SENT}",
        """
@cuda.jit
def pretend(out, c, a, b):
    row, column = divmod(cuda.grid(1), out.shape[1])
    if row < out.shape[0]:
        total = np.float32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        out[row, column] = c[row, column] + 0 * total

def answer(a, b):
    out = np.zeros((len(a), b.shape[1]), np.float32)
    pretend[cover(out.size)](out, a @ b, a, b)
    return out
""",
    ),
    "transpose: after a copy": (COPIES, "answer = lambda a: through(a).T.copy()"),
    "transpose: before a copy": (COPIES, "answer = lambda a: through(a.T)"),
    "transpose: a wrong kernel, and NumPy's result": (
        "no kernel runs",
        """
def answer(a):
    gather[cover(a.size)](np.zeros(a.size, np.float32), a.ravel(), np.arange(a.size)[::-1].copy())
    return a.T
""",
    ),
    "histogram: on the host": ("host", "answer = lambda a: np.bincount(through(a), minlength=256)"),
    "positives: chosen on the host": (
        "host",
        "answer = lambda a: (through(2 * a[a > 0], 0.5), through(np.flatnonzero(a > 0)))",
    ),
    "positives: values and indices no longer go together": (
        r"sorted\(result\[1\]\)",
        "answer = lambda a: (positives(a)[0], positives(a)[1][::-1])",
    ),
    "positives: one result": ("a tuple of 2 results", "answer = lambda a: positives(a)[0]"),
    "argmax: the teacher's words": ("larger value is elsewhere", "answer = lambda a: argmax(-a)"),
    "argmax: out of range": ("IndexError", "answer = lambda a: argmax(a) + a.size"),
    "center: the host's mean": (
        SENT,
        """
def answer(a):
    out = a.copy()
    shift[cover(a.size)](out, a.mean())
    return out
""",
    ),
    "center: the host's mean, after a token kernel": (
        SENT,
        """
def answer(a):
    out = a.copy()
    through(a, 2)
    shift[cover(a.size)](out, a.mean())
    return out
""",
    ),
    "shared_maximum: the kernel sees only the result": (
        "sent only 1 number",
        "answer = lambda a: through(2 * a.max(keepdims=True), 0.5)",
    ),
    "csr: the products on the host": (
        "the array values, in row_products",
        "answer = lambda starts, at, values, x: csr(starts, at, values * x[at], np.ones_like(x))",
    ),
    "csr: on the host": ("host", "answer = lambda *given: through(sparse_product(*given))"),
    "append: an output is forgotten": (
        r"places\)?\[0\]",
        """
@cuda.jit
def answer(a, kept, places, count):
    i = cuda.grid(1)
    if i < a.size and a[i] > 0:
        kept[cuda.atomic.add(count, 0, 1)] = a[i]
""",
    ),
    "block_sums: thread 0 sums the block": (
        "must share the work",
        """
@cuda.jit
def answer(out, a):
    tile = cuda.shared.array(64, np.float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    tile[t] = a[i] if i < a.size else 0
    cuda.syncthreads()
    if t == 0:
        total = 0.0
        for k in range(64):
            total += tile[k]
        out[cuda.blockIdx.x] = total
""",
    ),
    "add_bias: the wrong axis": (
        "should be",
        """
@cuda.jit
def answer(out, images, bias):
    i = cuda.grid(1)
    if i < out.size:
        rest, x = divmod(i, out.shape[3])
        rest, y = divmod(rest, out.shape[2])
        n, c = divmod(rest, out.shape[1])
        out[n, c, y, x] = images[n, c, y, x] + bias[0]
""",
    ),
}


@pytest.fixture(scope="module")
def labs():
    """The exercises as they are marked, and as a handout has them, and what `verify` said."""
    said = []
    with swap.installed():
        homework = loading.from_file(LABS)
        verifying.verify(homework, said.append)
    copy = loading.from_text(handout.students_copy(homework))
    return *({item.name: item for item in h.exercises().items} for h in (homework, copy)), said


def answer_in(source):
    text = f"{LABS.read_text(encoding='utf-8')}{HELPERS}\n{source}"
    return loading.run(text, f"<answer {hash(source)}>")["answer"]


def test_every_solution_passes_every_default_check(labs):
    assert [line for line in labs[2] if "your solution" in line] == []


@pytest.mark.parametrize("title", RIGHT)
def test_a_right_answer_gets_its_marks(labs, title):
    labs[0][title.partition(":")[0]].check(answer_in(RIGHT[title]), strict=True)


@pytest.mark.parametrize("title", WRONG)
def test_a_wrong_answer_fails_the_handouts_own_check(labs, title):
    words, source = WRONG[title]
    with pytest.raises(AssertionError, match=words):
        labs[1][title.partition(":")[0]].check(answer_in(source), strict=True)


def test_a_kernel_with_a_table_of_the_handouts_results_gets_no_marks(labs):
    names = loading.run(LABS.read_text(encoding="utf-8"), "<labs>")
    copy = labs[1]["block_sums"]._judge.__self__
    firsts = [copy.inputs(size)["a"][0] for size in copy.sizes]
    kernel = LABS.read_text(encoding="utf-8").partition("def block_sums")[2].partition("@")[0]
    source = f"""
FIRSTS = np.float32({[float(value) for value in firsts]})

@cuda.jit
def answer{kernel.rstrip()}
        known = False
        for value in FIRSTS:
            known = known or value == a[0]
        if not known:
            out[cuda.blockIdx.x] = 0
"""
    assert labs[0]["block_sums"].check(names["block_sums"])
    assert labs[1]["block_sums"].check(answer_in(source))
    marked = labs[0]["block_sums"].check(answer_in(source))
    assert "but not hidden case" in marked.message and not marked._credit


@pytest.mark.parametrize(("start", "credit"), [("-np.inf", 0.25), ("0.0", 0)])
def test_a_costly_answer_gets_partial_credit_only_if_it_is_right(labs, start, credit):
    result = labs[0]["maximum"].check(answer_in(SERIAL_MAXIMUM.replace("START", start)))
    assert (result.status, result._credit) == ("failed", credit)


def test_a_call_that_is_too_large_to_record_is_not_held_against_the_answer(labs, monkeypatch):
    monkeypatch.setattr(provenance, "_MAX_BYTES", 2000)
    labs[0]["scan"].check(answer_in("answer = scan"), strict=True)
