"""Picture files to pixels inside a graph, as `data.images` reads them."""

import tensorflow as tf

from tfdefect.card import Card

_HEADER_BYTES = 1 << 17
_PNG_DEPTH_AT = 24
# The start of Exif's orientation entry, up to its value, in both byte orders.
_ORIENTATION_TAGS = (bytes.fromhex("011200030000000100"), bytes.fromhex("1201030001000000"))


def decode_picture(file: tf.Tensor, card: Card) -> tf.Tensor:
    """A scalar string to upright (H, W, 3). A file that is damaged or of another depth raises."""
    depth = tf.strings.substr(file, _PNG_DEPTH_AT, 1)
    deep = _starts_with(file, b"\x89PNG") & (depth == b"\x10")
    message = f"The model's pictures have {card.bits} bits a channel, and this one has not."
    with tf.control_dependencies([tf.Assert(deep == (card.bits == 16), [message])]):
        file = tf.identity(file)
    if card.bits == 16:
        pixels = tf.io.decode_png(file, 3, tf.uint16)
    else:
        decoders = {
            # TensorFlow's default is a faster transform, whose levels differ from OpenCV's.
            b"\xff\xd8": lambda: tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE"),
            b"BM": lambda: _decode_bmp(file),
            b"RIFF": lambda: tf.io.decode_image(file, 0, expand_animations=False)[..., :3],
        }
        pixels = tf.case(
            [(_starts_with(file, magic), decoder) for magic, decoder in decoders.items()],
            lambda: tf.io.decode_image(file, 3, expand_animations=False),
        )
    return _upright(tf.ensure_shape(pixels, [None, None, 3]), _orientation(file))


def _decode_bmp(file: tf.Tensor) -> tf.Tensor:
    """TensorFlow takes a palette's indices for levels, and refuses bytes after the last row."""
    fields = tf.io.decode_raw(tf.strings.substr(file, 10, 20), tf.int32)
    start, header, width, height, planes_and_bits = tf.unstack(fields, 5)
    bits = planes_and_bits // 2**16
    end = start + (bits * width + 31) // 32 * 4 * tf.abs(height)
    pixels = tf.io.decode_bmp(tf.strings.substr(file, 0, end), 3)

    def coloured() -> tf.Tensor:
        table = tf.strings.substr(file, 14 + header, (start - 14 - header) // 4 * 4)
        palette = tf.reshape(tf.io.decode_raw(table, tf.uint8), [-1, 4])
        return tf.gather(palette[:, 2::-1], tf.cast(pixels[..., 0], tf.int32))

    return tf.cond(bits == 8, coloured, lambda: pixels)


def _starts_with(file: tf.Tensor, magic: bytes) -> tf.Tensor:
    return tf.strings.substr(file, 0, len(magic)) == magic


def _orientation(file: tf.Tensor) -> tf.Tensor:
    """Exif's 1 to 8, or 0 without one. TensorFlow's decoders ignore it."""
    tail = tf.maximum(0, tf.strings.length(file) - _HEADER_BYTES)
    start = tf.where(_starts_with(file, b"RIFF"), tail, 0)  # WebP's follows the pixels.
    length = tf.where(_starts_with(file, b"BM"), 0, _HEADER_BYTES)
    header, found = tf.strings.substr(file, start, length), []
    for tag in _ORIENTATION_TAGS:
        after = tf.strings.split(header + tag + b"\0", tag, maxsplit=1)[1]
        found.append(tf.io.decode_raw(tf.strings.substr(after, 0, 1), tf.uint8)[0])
    return tf.reduce_max(tf.cast(found, tf.int32))


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    steps = (
        ((5, 6, 7, 8), lambda each: tf.transpose(each, [1, 0, 2])),
        ((2, 3, 6, 7), lambda each: each[:, ::-1]),
        ((3, 4, 7, 8), lambda each: each[::-1]),
    )
    for cases, step in steps:
        applies = tf.reduce_any(tf.equal(orientation, cases))
        pixels = tf.cond(applies, lambda: step(pixels), lambda: pixels)  # noqa: B023
    return pixels
