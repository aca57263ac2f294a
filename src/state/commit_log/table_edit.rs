//! A piece of the difference between a table's file and the rows that are held of it, as a manifest holds it.
//!
//! The file may have changed again by the time of a recovery, so the rows themselves are there, already decoded.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use corrflow_dataflows::{Roles, Time};
use serde::{Deserialize, Serialize};

use crate::engine::input::{
    Block, Decoded, Effect, FileDigest, Match, Message, Messages, Raw, Record, Target, UNKNOWN,
};
use crate::plan::Plan;
use crate::record::{NonNumber, QuarantineReason};

/// About what a row takes in a manifest besides its bytes.
const ROW_OVERHEAD: usize = 140;
const NON_NUMBER_OVERHEAD: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TableEdit {
    pub source: u32,
    pub rows: Vec<TableRow>,
    /// The slots of the fields that no record had.
    pub unseen: Vec<usize>,
    /// Changes to [`TableState::set_aside`](crate::engine::input::TableState::set_aside): whether each is in it now.
    pub set_aside: Vec<(u64, bool)>,
    /// The digests of the files. Only the last piece of an edit has them.
    pub digests: Option<Vec<FileDigest>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableRow {
    /// Of two updates of a key at the same time, the one with the higher partition and offset wins.
    pub partition: u32,
    pub offset: u64,
    pub time: Time,
    pub effect: RowEffect,
    /// The form that it is for, by the position of its first use. By default that is the form of the edit's source.
    #[serde(default)]
    pub form: Option<u32>,
    /// The row's text in Base64, if a `dlq` output may need it.
    pub text: String,
    #[serde(default)]
    pub non_numbers: Vec<NonNumber>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RowEffect {
    /// Its key and cells, packed, in Base64. With no role it removes the row.
    Update(Roles, String),
    NoKey(Roles),
    /// This and the next hold the message that says what is wrong.
    Malformed(String),
    BadTime(String),
}

pub(crate) fn encode(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn decode(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text).unwrap_or_default()
}

impl TableRow {
    pub(crate) fn size(&self) -> usize {
        let own = match &self.effect {
            RowEffect::Update(_, text) | RowEffect::Malformed(text) | RowEffect::BadTime(text) => text.len(),
            RowEffect::NoKey(_) => 0,
        };
        let remarks = self.non_numbers.iter().map(|it| NON_NUMBER_OVERHEAD + 2 * it.text.len());
        ROW_OVERHEAD + own + self.text.len() + remarks.sum::<usize>()
    }
}

impl TableEdit {
    /// The rows as records, as if they had been decoded.
    pub(crate) fn block(&self, plan: &Plan) -> Block {
        let use_of = |source: usize| plan.sources.get(source)?.table_use.as_ref();
        let own_form = use_of(self.source as usize).map(|own| own.first_alike);
        let all_forms: Vec<_> = plan.readers(self.source as usize).collect();
        let mut decoded = Decoded { unseen: self.unseen.clone(), ..Decoded::default() };
        for (index, TableRow { partition, offset, time, effect, form, non_numbers, .. }) in self.rows.iter().enumerate()
        {
            non_numbers.iter().for_each(|it| decoded.remarks.add_non_number(index, it.clone()));
            let mut invalid = |reason, error: &String| {
                decoded.errors.push((index, error.clone()));
                Err(Record::invalid(reason, UNKNOWN))
            };
            let found = match effect {
                RowEffect::Update(roles, body) => Ok((*roles, Target::Everywhere, decode(body))),
                RowEffect::NoKey(roles) => Ok((*roles, Target::Null, Vec::new())),
                RowEffect::Malformed(error) => invalid(QuarantineReason::Malformed, error),
                RowEffect::BadTime(error) => invalid(QuarantineReason::BadTime, error),
            };
            let record = found.map(|(roles, target, body)| {
                let (start, first) = (decoded.bytes.len() as u32, decoded.matches.len() as u32);
                decoded.bytes.extend(body);
                let body = start..decoded.bytes.len() as u32;
                let own = form.map(|form| form as usize).or(own_form).and_then(use_of);
                let own = own.map(|own| (own.scope, usize::from(own.place)));
                // A row without a key is set aside by every use.
                let is_for = |reader: &&(usize, usize)| target == Target::Null || own == Some(**reader);
                decoded.matches.extend(all_forms.iter().filter(is_for).map(|&(scope, place)| Match {
                    scope: scope as u32,
                    roles,
                    source: place as u8,
                    target,
                    body: body.clone(),
                }));
                Record {
                    time: *time,
                    effect: Effect::Set,
                    matches: first..decoded.matches.len() as u32,
                    ..Record::BLANK
                }
            });
            decoded.records.push(Record { offset: *offset, ..record.unwrap_or_else(|invalid| invalid) });
            decoded.origins.push(*partition);
        }
        Block { raw: Raw::Topic(Box::new(Texts(self.rows.iter().map(|row| decode(&row.text)).collect()))), decoded }
    }
}

struct Texts(Vec<Vec<u8>>);

impl Messages for Texts {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    fn get(&self, index: usize) -> Message<'_> {
        let (offset, value) = (index as u64, Some(&self.0[index][..]));
        Message { offset, item: None, may_be_batch: false, key: None, value, arrival: UNKNOWN, written: UNKNOWN }
    }
}
