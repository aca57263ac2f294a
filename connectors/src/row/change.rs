//! What a record of change data says besides its fields.

/// What has happened in the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A row was inserted.
    Create,
    /// A row was updated. The fields are the new row's.
    Update,
    /// A row was deleted. The fields are the old row's, as far as the database tells them.
    Delete,
    /// A snapshot read a row, perhaps not for the first time. Its `op` is `r`, or in older releases `c`.
    Snapshot,
    /// The table was emptied. Only the envelope's fields are there.
    Truncate,
    /// A message was written to the database's log. Only the envelope's fields are there.
    Message,
    /// The null that follows a delete, so that Kafka may drop the key. It has no field at all, not even a time.
    Tombstone,
}

impl Change {
    /// Whether it is about one row of a table.
    pub fn has_row(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Delete | Self::Snapshot)
    }
}

/// Where in a change a field comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The envelope.
    Envelope,
    /// The row, or a formula.
    Column,
    /// A number in the row that has no zone if it is a time, like a `DATETIME`. Debezium counts it as if it were UTC.
    WallClock,
    /// The placeholder of a column that has not changed. It reads as null.
    Unchanged,
}
