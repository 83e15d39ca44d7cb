"""Writes TFRecord and tar files without TensorFlow. A test checks that TensorFlow reads them."""

import io
import struct
import tarfile


def _crc_step(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC_TABLE = [_crc_step(byte) for byte in range(256)]


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame_head(length):
    return struct.pack("<Q", length) + checksum(struct.pack("<Q", length))


def frames(records):
    return b"".join(frame_head(len(record)) + record + checksum(record) for record in records)


def _varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _part(number, content):
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _feature(values, packed):
    if not values:
        return b""
    if isinstance(values[0], bytes):
        return _part(1, b"".join(_part(1, value) for value in values))
    is_float = isinstance(values[0], float)
    numbers = [struct.pack("<f", value) if is_float else _varint(value) for value in values]
    tag = b"\x0d" if is_float else b"\x08"
    content = _part(1, b"".join(numbers)) if packed else b"".join(tag + n for n in numbers)
    return _part(2 if is_float else 3, content)


def _map(entries):
    return b"".join(_part(1, _part(1, key.encode()) + _part(2, value)) for key, value in entries)


def example(features, steps=None, packed=True):
    """Encodes lists of values as an Example or, with `steps`, as a SequenceExample."""
    record = _part(1, _map((key, _feature(values, packed)) for key, values in features.items()))
    lists = [
        (key, b"".join(_part(1, _feature(step, packed)) for step in all_steps))
        for key, all_steps in (steps or {}).items()
    ]
    return record + (_part(2, _map(lists)) if steps else b"")


def tfrecord(*samples):
    return frames(example(sample) for sample in samples)


def tar(members, **options):
    """Returns a tar of a dict, or of (name, content) pairs. A string as content makes a link."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", **options) as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return file.getvalue()
