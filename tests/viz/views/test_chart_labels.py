"""A chart's labels keep clear of its points and of each other."""

from tilescope.viz.views.chart_labels import RIGHT, Label, place


def test_a_label_moves_off_a_point_and_another_label_or_is_left_out():
    first, second = (Label(text, (0.5, 0.5), RIGHT) for text in ("one", "two"))
    too_wide = Label("w" * 40, (0.5, 0.5), RIGHT)
    placed = list(place([first, too_wide, second], [((0.6, 0.5), 5)], [(300, 200), (400, 200)]))
    assert [label.text for label, _, _ in placed] == ["one", "two"]
    (_, x1, y1), (_, x2, y2) = placed
    assert x1 < 0 == y1 and (abs(x2 - x1) > 30 or abs(y2) >= 18)
