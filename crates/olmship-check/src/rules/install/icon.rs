//! The rule about an icon that a browser cannot show. It reads the structure of the file, and never its pixels.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;
use olmship_base::diagnostic::Severity;
use olmship_olm::bundle::{Csv, is_icon_data};
use olmship_olm::hub::FACTS;
use olmship_olm::profile::{HubProfile, PipelineCheck};

use super::svg::{self, SvgFault};
use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// The hubs' pages show the icon as a broken image. It is cut off or damaged, is not an image in plain base64, or
    /// is an SVG that is not well-formed XML, such as one that is valid only inside an HTML page.
    BROKEN_ICON: Warning "install/broken-icon", "encode the whole image file once, with `base64 -w0 FILE`, and use the output as `base64data`";
    /// The icon's `mediatype` is not the type of its data. Browsers tell bitmap formats apart by content, so this is
    /// only a note unless one of the two types is SVG.
    MISTYPED_ICON: Warning "install/mistyped-icon", "set `mediatype` to the type of the image";
}

const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
const CUT_OFF: &str = "is cut off";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
enum Format {
    #[strum(serialize = "image/png")]
    Png,
    #[strum(serialize = "image/jpeg")]
    Jpeg,
    #[strum(serialize = "image/gif")]
    Gif,
    #[strum(serialize = "image/svg+xml")]
    Svg,
    #[strum(serialize = "image/webp")]
    WebP,
    #[strum(serialize = "image/x-icon")]
    Ico,
    #[strum(serialize = "image/bmp")]
    Bmp,
}

/// What is wrong with an icon, as the end of a sentence about it.
#[derive(Debug, PartialEq)]
enum Fault {
    /// The data is not one whole image file.
    Data(&'static str),
    /// The file itself is wrong, so encoding it again does not help.
    Svg(String),
}

pub fn check(csv: Csv, hub: &HubProfile, report: &mut Findings) {
    let icon = csv.spec().get("icon").item(0);
    let data = icon.get("base64data");
    let declared = icon.get("mediatype");
    let is_allowed = |media_type: &str| FACTS.icon_types.iter().any(|allowed| allowed == media_type);
    // `bundle/invalid-icon` reports an icon without data or without an allowed type.
    if data.is_empty() || !is_allowed(declared.text()) {
        return;
    }
    match inspect(data.text()) {
        // `hub/missing-field` reports data that is not base64.
        Err(_) if hub.runs(PipelineCheck::ListingFields) && !is_icon_data(data.text()) => {}
        Err(Fault::Data(fault)) => {
            report.add(&BROKEN_ICON, data, format!("the icon {fault}"));
        }
        Err(Fault::Svg(fault)) => {
            report.add(&BROKEN_ICON, data, format!("the icon is an SVG {fault}")).help(
                "correct the SVG file until a browser shows it on its own, and then encode it with `base64 -w0 FILE`",
            );
        }
        Ok(format) if declared.text() != format.media_type() => {
            let actual = format.media_type();
            let finding = report.add(&MISTYPED_ICON, declared, format!("the icon is `{actual}`, not {declared}"));
            if format != Format::Svg && declared.text() != Format::Svg.media_type() {
                finding.severity(Severity::Note);
            }
            if !is_allowed(actual) {
                finding.help("convert the image to PNG");
            }
        }
        Ok(_) => {}
    }
}

/// Returns the format of the image in `base64data`.
fn inspect(base64data: &str) -> Result<Format, Fault> {
    if base64data.starts_with("data:") {
        return Err(Fault::Data("is a `data:` URL, and the pages add that prefix themselves"));
    }
    let bytes = decode(base64data.as_bytes()).ok_or(Fault::Data("is not valid base64, or is cut off"))?;
    let Some(format) = Format::of(&bytes) else {
        let is_encoded_twice =
            bytes.starts_with(b"data:") || decode(&bytes).is_some_and(|it| Format::of(&it).is_some());
        return Err(Fault::Data(if is_encoded_twice {
            "is encoded twice"
        } else {
            "is not a PNG, JPEG, GIF or SVG image"
        }));
    };
    let fault = match format {
        Format::Png => png_fault(&bytes),
        Format::Jpeg => jpeg_fault(&bytes),
        Format::Gif => gif_end(&bytes).is_none().then_some(CUT_OFF),
        Format::Svg => match svg::fault(&bytes) {
            Some(SvgFault::Invalid(reason)) => return Err(Fault::Svg(reason)),
            Some(SvgFault::CutOff) => Some(CUT_OFF),
            None => None,
        },
        Format::WebP | Format::Ico | Format::Bmp => None,
    };
    fault.map(Fault::Data).map_or(Ok(format), Err)
}

/// Decodes base64 that may be wrapped over several lines.
fn decode(text: &[u8]) -> Option<Vec<u8>> {
    let unwrapped = || text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
    STANDARD.decode(text.trim_ascii()).or_else(|_| STANDARD.decode(unwrapped())).ok()
}

impl Format {
    fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            _ if bytes.starts_with(PNG_SIGNATURE) => Some(Self::Png),
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            [b'G', b'I', b'F', b'8', ..] => Some(Self::Gif),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::WebP),
            [0, 0, 1, 0, ..] => Some(Self::Ico),
            [b'B', b'M', ..] => Some(Self::Bmp),
            _ => svg::is_svg(bytes).then_some(Self::Svg),
        }
    }

    fn media_type(self) -> &'static str {
        self.into()
    }
}

/// Walks the chunks of a PNG up to `IEND`. Each has a length, a name, the data, and a checksum of the name and data.
fn png_fault(bytes: &[u8]) -> Option<&'static str> {
    let mut rest = &bytes[PNG_SIGNATURE.len()..];
    loop {
        let Some((chunk, checksum, after)) = png_chunk(rest) else { return Some(CUT_OFF) };
        if chunk.starts_with(b"IEND") {
            return None;
        }
        // Browsers ignore a damaged optional chunk, whose name starts in lower case.
        let mut crc = flate2::Crc::new();
        crc.update(chunk);
        if chunk[0].is_ascii_uppercase() && crc.sum() != checksum {
            return Some("is damaged: a checksum of the PNG is wrong");
        }
        rest = after;
    }
}

/// Splits off the first chunk, and returns its name and data, its checksum, and the bytes after it.
fn png_chunk(bytes: &[u8]) -> Option<(&[u8], u32, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (chunk, rest) = rest.split_at_checked((u32::from_be_bytes(*length) as usize).checked_add(4)?)?;
    let (checksum, rest) = rest.split_first_chunk()?;
    Some((chunk, u32::from_be_bytes(*checksum), rest))
}

/// A whole JPEG has an end marker after the start of its last scan. An earlier end marker belongs to a thumbnail.
fn jpeg_fault(bytes: &[u8]) -> Option<&'static str> {
    const START_OF_SCAN: &[u8] = b"\xff\xda";
    const END_OF_IMAGE: &[u8] = b"\xff\xd9";
    let is_whole = bytes.ends_with(END_OF_IMAGE)
        || memmem::rfind(bytes, START_OF_SCAN).is_some_and(|scan| memmem::find(&bytes[scan..], END_OF_IMAGE).is_some());
    (!is_whole).then_some(CUT_OFF)
}

/// Walks the blocks of a GIF, and returns the offset of its trailer. None if the data ends before it.
fn gif_end(bytes: &[u8]) -> Option<usize> {
    const EXTENSION: u8 = 0x21;
    const IMAGE: u8 = 0x2c;
    let colour_table = |flags: u8| if flags & 0x80 == 0 { 0 } else { 3usize << ((flags & 7) + 1) };
    let mut offset = 13 + colour_table(*bytes.get(10)?);
    loop {
        offset += match *bytes.get(offset)? {
            EXTENSION => 2,
            IMAGE => 11 + colour_table(*bytes.get(offset + 9)?),
            _ => return Some(offset),
        };
        // The block's data is a series of parts that each start with their length. An empty part ends it.
        while *bytes.get(offset)? != 0 {
            offset += 1 + usize::from(bytes[offset]);
        }
        offset += 1;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAQAAAAECAAAAACMmsGiAAAAHElEQVR4nGNg4BKRY9AwsnFjCIhKyWOoaOqZBgAejASx+mRaTQAAAABJRU5ErkJggg==";
    const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff\x21\xf9\x04\x01\0\0\0\0\x2c\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0\x3b";
    const JPEG: &[u8] = b"\xff\xd8\xff\xe0\0\x02\xff\xda\0\x02\x12\xff\0\x34\xff\xd9";
    const SVG: &[u8] = b"<?xml version='1.0'?>\n<svg xmlns='http://www.w3.org/2000/svg'><g/></svg>";

    fn images() -> [(Vec<u8>, Format); 4] {
        let png = STANDARD.decode(PNG).unwrap();
        [(png, Format::Png), (GIF.into(), Format::Gif), (JPEG.into(), Format::Jpeg), (SVG.into(), Format::Svg)]
    }

    #[test]
    fn a_whole_image_passes_and_one_that_is_cut_off_does_not() {
        for (bytes, format) in images() {
            assert_eq!(inspect(&STANDARD.encode(&bytes)), Ok(format));
            assert_eq!(inspect(&STANDARD.encode([&bytes[..], b"\n"].concat())), Ok(format));
            for length in 0..bytes.len() - 1 {
                assert!(inspect(&STANDARD.encode(&bytes[..length])).is_err(), "{format:?} cut at {length}");
            }
        }
    }

    #[test]
    fn each_wrong_encoding_is_named() {
        assert_eq!(inspect(&format!("{}\n {}\n", &PNG[..30], &PNG[30..])), Ok(Format::Png));
        for (data, fault) in [
            (format!("data:image/png;base64,{PNG}"), "`data:` URL"),
            (STANDARD.encode(PNG), "twice"),
            (PNG.replace("4BKR", "4BKS"), "checksum"),
            ("logo.png".to_owned(), "not valid base64"),
            (STANDARD.encode("<!DOCTYPE html><html><svg></svg></html>"), "not a PNG"),
            (STANDARD.encode("<svg><g/></svg>"), "without `xmlns="),
            (STANDARD.encode("<svg xmlns='http://www.w3.org/2000/svg'><use xlink:href='#a'/></svg>"), "xlink"),
            (STANDARD.encode([b"\n", SVG].concat()), "white space"),
        ] {
            assert!(format!("{:?}", inspect(&data).unwrap_err()).contains(fault), "{fault}");
        }
    }

    proptest! {
        #![proptest_config(olmship_testing::seeded(512))]
        #[test]
        fn no_changed_byte_causes_a_panic(image in 0..4usize, offset: usize, byte: u8) {
            let mut bytes = images()[image].0.clone();
            let offset = offset % bytes.len();
            bytes[offset] = byte;
            let _ = inspect(&STANDARD.encode(bytes));
        }
    }
}
