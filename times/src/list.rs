//! An item of a field that has several values. Decoders produce these, and conditions read them.

/// A value in a list. Nulls and objects are left out, and arrays give their items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item<'a> {
    /// Its text, which may be empty.
    pub text: &'a str,
    /// Whether it is a JSON number, `true` or `false`.
    pub is_literal: bool,
    /// Where it is. For each array that its path runs through, outermost first, there are eight bytes that stand for
    /// the array's name, and eight that sort as the index in it does.
    pub address: &'a str,
}
