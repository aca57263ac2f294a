//! The keys of `[logsources.NAME]`, which says what one kind of log holds.

use std::collections::BTreeMap;

use corrflow_dataflows::FieldNames;

use super::declare::{Change, KeySpec, keys};
use super::source::SOURCE;

keys! {
    /// A mapping. It says how one kind of log is read, and which of Sigma's log sources it supplies. The keys that it
    /// shares with a source are defaults for each source that names it.
    MAPPING: Mapping with source_keys {
        /// The mapping whose keys this one starts from, except for `recognize`. A mapping may extend the shipped one of
        /// its own name, and then takes its place.
        extends: Optional<String> { change: Free, example: "windows" },
        /// Sets of fields. `corrflow scan` takes a file for this kind of log if its records have every field of one set.
        recognize: Optional<Vec<Vec<String>>> { change: Free, example: [["EventID", "Channel"]] },
        /// The field that names the machine or account in which an event happened. It is the source's entity `host`.
        host: Optional<String> { change: Free, example: "Computer" },
        /// Fields that the evidence of every Sigma rule shows, besides those that the rule names.
        evidence: Optional<FieldNames> { change: Free, example: ["EventID"], "title": "Text or list" },
        /// The `product` of each entry of `supplies` that names none.
        product: Optional<String> { change: Free, example: "windows" },
        /// The log sources that the records belong to. An entry replaces the inherited ones with the same `product`,
        /// `category` and `service`.
        supplies: Optional<Vec<Supply>> { change: Free },
        /// Whether a rule whose log source has no entry in `supplies` is given all the records.
        supplies_all: Defaulted<bool> = false { change: Free },
    }
}

keys! {
    /// One of Sigma's log sources, and the records that belong to it. A rule runs on the records of every entry that
    /// fits its `logsource`.
    SUPPLY: Supply {
        /// The log source's product, such as `"windows"`. A rule that names none fits any.
        product: Optional<String> { change: Free },
        /// The log source's category, such as `"process_creation"`.
        category: Optional<String> { change: Free },
        /// The log source's service, such as `"security"`. Beside a `category`, the records must also be those of the
        /// entry that has only this service, and a rule need not name it.
        service: Optional<String> { change: Free },
        /// For each field, the value or the list of values that the records have in it. Values are compared as in a
        /// Sigma rule, with wildcards and in any case. By default all records belong.
        when: Optional<BTreeMap<String, serde_json::Value>> { change: Free, example: { "EventID": 1 } },
        /// For each of Sigma's field names, the source's field, where these records have it under another name.
        rename: Optional<BTreeMap<String, String>> { change: Free, example: { "Image": "NewProcessName" } },
        /// Sigma's names of more fields that the evidence of a rule on these records shows.
        evidence: Optional<FieldNames> { change: Free, "title": "Text or list" },
        /// Sigma's names of all the fields that these records have, if they lack others that rules expect. A test of
        /// another field is unknown, and never makes a rule match, even under `not`.
        only: Optional<FieldNames> { change: Free, "title": "Text or list" },
        /// Sigma's names of the fields that are not always logged. A test of one that is empty is unknown too.
        optional: Optional<FieldNames> { change: Free, "title": "Text or list" },
    }
}

/// The keys of a source for which a mapping can give defaults.
pub(crate) fn defaults_of_source() -> Vec<KeySpec> {
    macro_rules! of_source {
        ($($key:ident),+) => { vec![$(KeySpec { is_required: false, change: Change::Free, ..SOURCE.$key.spec }),+] };
    }
    of_source!(format, pattern, records, nulls, encoding, fields, prefixes, derive, time, time_format, time_zone)
}

fn source_keys(own: Vec<KeySpec>) -> Vec<KeySpec> {
    [own, defaults_of_source()].concat()
}
