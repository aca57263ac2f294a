//! Lines of plain text. The fields are the named groups of the source's `pattern`, or else the line is `message`.

use super::lines::{self, MESSAGE};
use super::{Codec, DecodeError, Layout};

const NO_MATCH: DecodeError = DecodeError::Invalid(
    "the line does not match `pattern`; if such lines are wanted, make the parts that they lack optional",
);

pub(super) struct Text;

impl Codec for Text {
    fn name(&self) -> &'static str {
        "text"
    }

    fn description(&self) -> &'static str {
        "One line a record. Its fields are the named groups of `pattern`; without one, the line is `message`."
    }

    fn to_json(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) -> Result<bool, DecodeError> {
        lines::to_json(record, layout, out, |line, object| {
            match &layout.pattern {
                Some(pattern) => pattern.groups(line, |name, text| object.text(name, text)).ok_or(NO_MATCH)?,
                None => object.text(MESSAGE, line),
            }
            Ok(())
        })
    }

    fn fields<'a>(&self, layout: &'a Layout) -> Option<Vec<&'a str>> {
        Some(layout.pattern.as_ref().map_or_else(|| vec![MESSAGE], |pattern| pattern.names().collect()))
    }
}
