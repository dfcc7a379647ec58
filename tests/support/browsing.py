"""What a person would notice on a page."""

from itertools import combinations

CUT_OFF = """all => all.filter(table => {
    const frame = table.closest(".scroll") ?? table;
    const scrolls = frame == table || getComputedStyle(frame).overflowX == "auto";
    return frame.getBoundingClientRect().right > innerWidth + 1 || !scrolls;
}).length"""


def assert_fits(page):
    """The page does not scroll sideways, and each table fits or scrolls by itself."""
    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("table").evaluate_all(CUT_OFF) == 0


def assert_apart(labels):
    boxes = labels.evaluate_all(
        "all => all.map(one => ({...one.getBoundingClientRect().toJSON(), text: one.textContent}))"
    )
    assert len(boxes) > 1
    for a, b in combinations(boxes, 2):
        across, down = (
            min(a[end], b[end]) - max(a[start], b[start]) for start, end in (("left", "right"), ("top", "bottom"))
        )
        assert across < 1 or down < 4, (a["text"], b["text"])
