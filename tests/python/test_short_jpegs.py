"""JPEGs whose data stops early, but which end with their proper marker."""

import pytest
from helpers import apply, encode, picture, pillow
from numpy.testing import assert_array_equal

import feedline as fl

END = b"\xff\xd9"
KINDS = [
    {},
    {"subsampling": 0},
    {"optimize": True},
    {"progressive": True},
    {"restart_marker_rows": 1},
    {"restart_marker_blocks": 1},
]
# The rows and columns to keep, as a negative padding.
CROPS = [(0, 0, 0, 0), (0, 0, -120, -90), (-100, -85, 0, 0), (-40, -40, -40, -40)]


def cropped(file, padding):
    return apply([fl.DecodeImage(), fl.Pad(padding)], file)


@pytest.mark.parametrize("options", KINDS, ids=str)
@pytest.mark.parametrize("gray", [False, True])
def test_a_loss_within_the_last_row_of_blocks_gives_pillows_pixels(options, gray):
    image = picture(96, 128)
    whole = encode(image[..., 0] if gray else image, quality=95, **options)
    for lost in (3, 20, 90):
        file = whole[: -2 - lost].rstrip(b"\xff") + END
        expected = pillow(file)
        for padding in CROPS:
            assert_array_equal(cropped(file, padding), apply([fl.Pad(padding)], expected))
        with pytest.raises(fl.DataError, match="truncated"):
            cropped(file[:-2], CROPS[1])


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_a_larger_loss_is_an_error_whatever_the_crop(options):
    whole = encode(picture(96, 128), quality=95, **options)
    last_scan = len(whole) - whole.rindex(b"\xff\xda")
    for padding in CROPS:
        with pytest.raises(fl.DataError, match="JPEG"):
            cropped(whole[: -last_scan // 4] + END, padding)


def test_the_limit_is_exactly_one_row():
    whole = encode(picture(96, 128), quality=95, restart_marker_rows=1)
    last_row = whole.rindex(b"\xff\xd4")
    file = whole[:last_row] + END
    assert_array_equal(cropped(file, 0), pillow(file))
    with pytest.raises(fl.DataError, match="JPEG"):
        cropped(whole[: last_row - 3] + END, CROPS[1])


def test_a_short_scan_is_an_error_if_later_scans_are_lost_too():
    whole = encode(picture(96, 128), quality=95, progressive=True)
    second_scans_tables = whole.index(b"\xff\xc4", whole.index(b"\xff\xda"))
    with pytest.raises(fl.DataError, match="truncated"):
        cropped(whole[: second_scans_tables - 4] + END, 0)
