"""Edits a function's syntax tree: to misplace a barrier, and to do what a remedy says."""

import ast
import copy

BARRIER = "cuda.syncthreads()"


def statement(text):
    return ast.parse(text).body[0]


def is_barrier(node):
    return ast.unparse(node) == BARRIER


def bodies(tree):
    """Yield each statement that holds others, with each of its lists of them."""
    for owner in ast.walk(tree):
        if isinstance(owner, ast.stmt):
            yield from ((owner, body) for body in vars(owner).values() if is_body(body))


def is_body(value):
    return isinstance(value, list) and value and isinstance(value[0], ast.stmt)


def place_of(tree, node):
    return next((owner, body, body.index(node)) for owner, body in bodies(tree) if node in body)


def barriers(tree):
    return [node for _, body in bodies(tree) for node in body if is_barrier(node)]


def misplaced(tree, number, how):
    """Return a copy with that barrier misplaced, or None if it can't be done in this way."""
    tree = copy.deepcopy(tree)
    barrier = barriers(tree)[number]
    owner, body, at = place_of(tree, barrier)
    del body[at]
    above, below = body[at - 1] if at else None, body[at] if body[at:] else None
    match how:
        case "deleted":
            pass
        case "not called":
            body.insert(at, statement("cuda.syncthreads"))
        case "for one thread":
            body.insert(at, statement(f"if cuda.threadIdx.x == 0: {BARRIER}"))
        case "a line up" if above:
            body.insert(at - 1, barrier)
        case "a line down" if below:
            body.insert(at + 1, barrier)
        case "indented" if hasattr(above, "body"):
            above.body.append(barrier)
        case "into the next block" if hasattr(below, "body"):
            below.body.insert(0, barrier)
        case "out of its loop" if isinstance(owner, ast.For | ast.While):
            _, outer, at = place_of(tree, owner)
            outer.insert(at + 1, barrier)
        case _:
            return None
    return tree


def follow(tree, finding):
    """Change the tree as the finding's fix says."""
    lines = {node.lineno: node for _, body in bodies(tree) for node in body}
    barrier = lines.get(finding.site.line)
    if finding.kind == "barrier":
        barrier = lines[finding.facts["missed_line"]]
    for name, site in finding.remedies:
        node = lines[site.line] if site else None
        match name:
            case "barrier above":
                _, body, at = place_of(tree, node)
                body.insert(at, barrier := statement(BARRIER))
            case "barrier ends loop" | "second barrier":
                node.body.append(statement(BARRIER))
            case "uncalled barrier":
                node.value = statement(BARRIER).value
            case "skipped barrier":
                barrier = node
            case "barrier above loop" | "barrier below loop":
                place_of(tree, barrier)[1].remove(barrier)
                _, body, at = place_of(tree, node)
                body.insert(at + ("below" in name), barrier)
            case "split if":
                cut = node.body.index(barrier)
                halves = node.body[:cut], node.body[cut + 1 :]
                first, second = ([ast.If(node.test, half, [])] * bool(half) for half in halves)
                _, body, at = place_of(tree, node)
                body[at : at + 1] = [*first, barrier, *second]
            case _:
                raise AssertionError(f"no edit for {name!r} in:\n{finding.message}")
