"""Video as cameras and editors leave it: whole, oddly made, or damaged."""

import struct

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import COLOUR, GREY, as_seen, seeded, stored, write_video
from support import scene

import jbgs

FRAMES = scene()[0]
GROUPS = {"g": "8", "sc_threshold": "1000000000"}
KINDS = {
    "a.mp4": {"options": {"movflags": "faststart"}, "g": "8"},
    "fragments.mp4": {"options": {"movflags": "frag_keyframe+empty_moov"}, "g": "8"},
    "a.mkv": {"g": "8"},
    "a.ts": {"g": "8"},
    "a.h264": {"g": "8"},
    "a.avi": {"g": "8"},
    "mpeg4.avi": {"codec": "mpeg4", "bf": "2", **GROUPS},
    "mjpeg.avi": {"codec": "mjpeg", "layout": "yuvj420p"},
    "mpeg2.ts": {"codec": "mpeg2video", "bf": "2", **GROUPS},
    "open.ts": {"x264-params": "open-gop=1:keyint=8:scenecut=0"},
}


def written(folder, name):
    return write_video(folder / name, FRAMES, **KINDS[name])


def packets(path):
    with av.open(path) as container:
        return [packet for packet in container.demux(video=0) if packet.size]


def times(clip):
    return [origin.seconds for origin, _ in clip.frames()]


def assert_whole(path, count):
    clip = jbgs.open_clip(path).whole()
    found = times(clip)
    assert len(found) == count and clip.damage == []
    if path.suffix != ".h264":
        np.testing.assert_allclose(found, np.arange(count) / 25, atol=1e-6)


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_gives_all_frames_at_their_times(name, tmp_path):
    assert_whole(written(tmp_path, name), 40)


def test_a_variable_rate_neither_drops_nor_doubles_frames(tmp_path):
    path = write_video(tmp_path / "a:b %d.mkv", COLOUR, "ffv1", "bgr0", times=[0, 1, 2, 30, 31, 100])
    np.testing.assert_array_equal(stored(path), COLOUR)
    np.testing.assert_allclose(times(jbgs.open_clip(path).whole()), [0, 0.04, 0.08, 1.2, 1.24, 4])


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    path = write_video(tmp_path / "a.avi", COLOUR, "mpeg4", prepare=lambda stream: stream.metadata.update(title="cafe"))
    clean = list(jbgs.open_clip(path))
    assert b"cafe" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    np.testing.assert_array_equal(list(jbgs.open_clip(path)), clean)


def test_16_bit_video_keeps_its_values(tmp_path):
    frames = GREY.astype(np.uint16) * 3
    np.testing.assert_array_equal(
        list(jbgs.open_clip(write_video(tmp_path / "a.mkv", frames, "ffv1", "gray16le"))), frames[..., None]
    )


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_phone_video_is_as_a_player_shows_it(turns, tmp_path):
    path = write_video(tmp_path / "a.mov", COLOUR, "png", "rgb24", prepare=lambda s: s.set_display_rotation(90 * turns))
    np.testing.assert_array_equal(as_seen(path), np.rot90(COLOUR, turns, axes=(1, 2)))


@seeded(15)
@given(st.integers(1, 70), st.integers(1, 70))
def test_frames_of_any_size_come_back_exactly(tmp_path, height, width):
    frames = np.random.default_rng(0).integers(0, 256, (2, height, width, 3), np.uint8)
    np.testing.assert_array_equal(stored(write_video(tmp_path / "a.mov", frames, "png", "rgb24")), frames)


def test_an_edit_list_trims_and_a_dangling_chapter_reference_does_no_harm(tmp_path):
    data = (path := write_video(tmp_path / "a.mp4", FRAMES, g="8")).read_bytes()
    duration = data.index(b"elst") + 12
    path.write_bytes(data[:duration] + struct.pack(">i", 400) + data[duration + 4 :])
    assert_whole(path, 10)
    edits = data.index(b"edts")
    size = int.from_bytes(data[edits - 4 : edits]) - 8
    path.write_bytes(
        data[:edits]
        + b"tref"
        + size.to_bytes(4)
        + b"chap"
        + (9).to_bytes(4) * (size // 4 - 2)
        + data[edits + 4 + size :]
    )
    assert_whole(path, 40)


@pytest.mark.parametrize("name", ["a.ts", "mpeg2.ts", "a.h264"])
def test_joined_and_padded_streams_are_whole(name, tmp_path):
    data = (path := written(tmp_path, name)).read_bytes()
    path.write_bytes(data * 3)
    assert_whole(path, 120)
    path.write_bytes(data + bytes(188 * 1200))
    assert_whole(path, 40)


def test_a_change_of_size_within_a_video_is_scaled_away(tmp_path):
    small = write_video(tmp_path / "b.ts", FRAMES[:, ::2, ::2].copy()).read_bytes()
    (path := written(tmp_path, "a.ts")).write_bytes(path.read_bytes() + small)
    assert stored(path).shape == (80, 48, 64, 3)


def test_lost_sound_is_no_damage(tmp_path):
    def with_sound(stream):
        sound = stream.container.add_stream("mp2", 48000)
        for i in range(60):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 2304), np.int16), "s16", "stereo")
            silence.sample_rate, silence.pts = 48000, 1152 * i
            stream.container.mux(sound.encode(silence))

    data = (path := write_video(tmp_path / "a.ts", FRAMES, prepare=with_sound)).read_bytes()
    lost = [i for i in range(0, len(data), 188) if data[i + 1 : i + 3] == b"\x01\x01"][20]
    path.write_bytes(data[:lost] + data[lost + 188 :])
    assert_whole(path, 40)


def test_an_avi_written_to_a_pipe_is_whole(tmp_path):
    assert_whole(write_video(tmp_path / "a.avi", FRAMES, "mpeg4", options={"seekable": "0"}), 40)


@pytest.mark.parametrize("name", ["a.h264", "a.ts", "open.ts", "mpeg2.ts"])
def test_a_stream_may_begin_between_key_frames(name, tmp_path):
    whole = stored(path := written(tmp_path, name))
    path.write_bytes(path.read_bytes()[packets(path)[3].pos :])
    found = stored(jbgs.open_clip(path).whole())
    assert len(found) >= 30
    np.testing.assert_array_equal(found, whole[-len(found) :])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "mpeg4.avi", "mjpeg.avi", "mpeg2.ts"])
def test_a_hole_is_located_and_the_frames_after_it_keep_their_times(name, tmp_path):
    whole, data = stored(path := written(tmp_path, name)), bytearray(path.read_bytes())
    number, key = next((i, packet) for i, packet in enumerate(packets(path)) if i >= 12 and packet.is_keyframe)
    if name.endswith("ts"):
        del data[key.pos + 188 : key.pos + 376]
    else:
        data[key.pos + key.size * 2 // 3 : key.pos + key.size + 24] = b"\xff" * (key.size + 24 - key.size * 2 // 3)
    path.write_bytes(data)
    clip = jbgs.open_clip(path)
    np.testing.assert_array_equal(stored(clip)[-8:], whole[-8:])
    np.testing.assert_allclose(times(clip)[-8:], np.arange(32, 40) / 25)
    assert abs(clip.damage[0].first_frame - 1 - number) <= 3 and clip.damage[-1].last_frame <= 32
    with pytest.raises(jbgs.InputError, match=f"{name}, frame .*every frame"):
        list(clip.whole())


def test_a_whole_frame_lost_just_before_a_key_frame_is_not_taken_for_a_join(tmp_path):
    path = write_video(tmp_path / "a.ts", np.repeat(FRAMES[:1], 24, axis=0), g="8", bf="0")
    data, lost = path.read_bytes(), packets(path)[15].pos
    path.write_bytes(data[:lost] + data[lost + 188 :])
    clip = jbgs.open_clip(path)
    assert len(stored(clip)) == 23 and abs(clip.damage[0].first_frame - 16) <= 3


@pytest.mark.parametrize("name", KINDS)
def test_a_video_cut_at_any_byte_gives_the_frames_before_the_cut(name, tmp_path):
    whole, data = stored(path := written(tmp_path, name)), path.read_bytes()
    starts = [packet.pos for packet in packets(path) if packet.pos is not None]

    @seeded(12)
    @given(st.integers(0, len(data) - 1) | st.sampled_from(starts))
    def check(size):
        path.write_bytes(data[:size])
        complete = sum(start <= size for start in starts) - 1
        try:
            clip = jbgs.open_clip(path)
            found = stored(clip)
        except jbgs.InputError as error:
            assert name in str(error) and complete < 2
            return
        assert complete <= len(found) <= clip.count
        # The last few may be spoilt, or lack B-frames between them.
        np.testing.assert_array_equal(found[:-4], whole[: len(found)][:-4])
        states_length = name in ("a.mp4", "a.mkv") or name.endswith("avi")
        assert clip.damage or len(found) == 40 or not states_length

    check()


def test_an_mp4_without_its_index_says_so(tmp_path):
    (path := write_video(tmp_path / "a.mp4", FRAMES)).write_bytes(path.read_bytes()[:2000])
    with pytest.raises(jbgs.InputError, match="index is missing"):
        jbgs.open_clip(path)


def test_a_playlist_is_its_segments_even_if_it_was_never_closed(tmp_path):
    options = {"hls_time": "0.3", "hls_list_size": "0", "hls_flags": "omit_endlist"}
    path = write_video(tmp_path / "a.m3u8", FRAMES, options=options, g="8")
    assert_whole(path, 40)
    before = jbgs.open_clip(path).digest
    write_video(tmp_path / "b.m3u8", FRAMES[:, ::-1].copy(), options=options, g="8")
    (tmp_path / "b2.ts").replace(tmp_path / "a2.ts")
    assert jbgs.open_clip(path).digest != before
    (tmp_path / "a2.ts").unlink()
    (damage,) = jbgs.open_clip(path).damage
    assert damage.last_frame == 17 and "frames are missing" in damage.cause


@pytest.mark.parametrize(
    ("name", "size", "count"),
    [
        ("Video_003.avi", (240, 320), 794),
        ("shop.avi", (144, 192), 157),
        ("demo.avi", (48, 48), 51),
        ("file_with_data_streams.mp4", (320, 480), 309),
        ("iphone_rotated.mov", (568, 320), 66),
        ("no_duration.webm", (720, 1280), 74),
        ("pigs_in_a_polka.gif", (273, 314), 30),
    ],
)
def test_real_clips_have_their_size_and_count(name, size, count, shared):
    clip = jbgs.open_clip(shared / "clips" / name).whole()
    assert (clip.size, sum(1 for _ in clip)) == (size, count)
