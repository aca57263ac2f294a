//! Text from base64.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

const ENGINE: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// Takes either alphabet, with or without padding and line breaks. The bytes are UTF-8 or, as PowerShell encodes its
/// commands, UTF-16LE. A few bad bytes hide nothing from a rule; with more than a quarter they are no text.
pub(super) fn base64(encoded: &str) -> Option<String> {
    let standard = |byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        byte => byte,
    };
    let encoded: Vec<_> = encoded.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(standard).collect();
    let bytes = ENGINE.decode(encoded).ok()?;
    let (pairs, _) = bytes.as_chunks::<2>();
    let is_utf16 =
        bytes.starts_with(b"\xff\xfe") || pairs.iter().filter(|[_, high]| *high == 0).count() * 2 > pairs.len();
    let text = match is_utf16 {
        true => String::from_utf16_lossy(&pairs.iter().map(|pair| u16::from_le_bytes(*pair)).collect::<Vec<_>>()),
        false => String::from_utf8_lossy(&bytes).into_owned(),
    };
    let is_text = text.matches(char::REPLACEMENT_CHARACTER).count() * 4 <= text.chars().count();
    is_text.then(|| text.trim_start_matches('\u{feff}').to_owned())
}
