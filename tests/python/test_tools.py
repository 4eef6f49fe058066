import html

import numpy as np
import weft


def test_compare_times_and_checks_each_combination():
    mine = weft.Schedule("blur_y.vectorize(x, 8);", "<mine>")
    result = weft.compare("blur", ["strips", mine], sweep={"strip": [8, 16]}, size=(128, 64))
    names = ["strips, strip=8", "strips, strip=16", "<mine>"]
    assert result.agrees
    assert result.fastest in names
    assert len(result.data["results"]) == len(names)
    assert "× copy" in repr(result)
    assert html.escape(result.html) in result._repr_html_()
    assert "<mine>" not in result.html


def test_explain_follows_the_arrays_that_it_is_given():
    result = weft.explain("blur", inputs={"input": np.zeros((100, 300, 3), np.uint8)}, show="loops")
    assert result.data["schedule"] == "interleaved"
    assert "300×100×3" in repr(result)
    assert weft.explain("blur", target="cuda", arch="sm_80", type=np.uint16).data["schedule"] == "gpu_window"


def test_check_passes_a_sound_schedule():
    result = weft.check("blur", "inline", size="40x30")
    assert result.passed
    assert len(result.data["sizes"]) > 5
