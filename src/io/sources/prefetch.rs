//! Decodes the partitions that this process reads a little ahead, on whichever worker has time.
//!
//! Decoding is most of the work and needs no order, so it is shared out even if there is only one file. It also fills
//! the time that a worker would spend waiting for the others.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};

use corrflow_connectors::{Chunk, FileReader};
use corrflow_dataflows::runtime::PartitionId;

use crate::base::error::Error;
use crate::base::memory::MemoryLimit;
use crate::base::threads::lock;
use crate::cluster::Topology;
use crate::engine::input::{Block, Cursor, Extractor, Messages};
use crate::plan::Plan;

/// About this much input goes into a round, for each worker, and as much again is decoded ahead.
const ROUND_BYTES: usize = 512 << 10;
/// A round is larger where there are many scopes, so that each has several events when it is looked at.
const ROUND_BYTES_PER_SCOPE: usize = 4 << 10;
/// The largest round. It is also that of a cluster, where workers take far longer to hear from each other.
const MOST_ROUND_BYTES: usize = 4 << 20;
/// A chunk and what is decoded from it fit a core's cache.
const CHUNK_BYTES: std::ops::RangeInclusive<usize> = 16 << 10..=256 << 10;

/// A decoded chunk, or `None` at the end of the file.
type Next = Result<Option<Block>, Error>;

/// One partition of a replay, which has an end.
pub(crate) trait BoundedReader: Send {
    /// About so many bytes of whole records, or `None` at the end.
    fn next(&mut self, bytes: usize) -> Result<Option<Undecoded>, Error>;

    /// The file that it reads, if it reads one. Only a file can be resumed, and tells its size.
    fn file(&mut self) -> Option<&mut FileReader> {
        None
    }
}

impl BoundedReader for FileReader {
    fn next(&mut self, bytes: usize) -> Result<Option<Undecoded>, Error> {
        Ok(self.next_chunk(bytes)?.map(Undecoded::File))
    }

    fn file(&mut self) -> Option<&mut FileReader> {
        Some(self)
    }
}

/// Records that any thread can decode.
pub(crate) enum Undecoded {
    File(Chunk),
    #[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only Kafka needs it"))]
    Topic(Box<dyn Messages>),
}

impl Undecoded {
    pub fn decode(self, extractor: &Extractor) -> Block {
        match self {
            Self::File(chunk) => extractor.chunk(chunk),
            Self::Topic(messages) => extractor.messages(messages),
        }
    }
}

struct CountingReader {
    reader: Box<dyn BoundedReader>,
    chunks: usize,
}

#[derive(Default)]
struct Ready {
    /// The blocks from the next one to take. One that is still being decoded is `None`.
    blocks: VecDeque<Option<Next>>,
    taken: usize,
}

struct File {
    extractor: Extractor,
    input: Mutex<CountingReader>,
    ready: Mutex<Ready>,
    delivered: Condvar,
    /// How many chunks were read and not yet taken, or `usize::MAX` once the file has ended.
    ahead: AtomicUsize,
}

pub(crate) struct Prefetcher {
    files: BTreeMap<PartitionId, File>,
    chunk_bytes: usize,
    /// How much of one file goes into a round.
    pub quota_bytes: usize,
}

impl Prefetcher {
    pub fn new(
        readers: Vec<(PartitionId, Box<dyn BoundedReader>, Extractor)>,
        plan: &Plan,
        topology: &Topology,
    ) -> Self {
        let round_bytes = match topology.peers.len() {
            _ if MemoryLimit::is_tight() => ROUND_BYTES,
            2.. => MOST_ROUND_BYTES,
            _ => (plan.scopes.len() * ROUND_BYTES_PER_SCOPE).clamp(ROUND_BYTES, MOST_ROUND_BYTES),
        };
        let quota_bytes = match crate::base::faults::is_set("small-rounds") {
            true => 256,
            false => (round_bytes * topology.threads / readers.len().max(1)).max(*CHUNK_BYTES.start()),
        };
        let chunk_bytes = (quota_bytes / 4).clamp(*CHUNK_BYTES.start(), *CHUNK_BYTES.end()).min(quota_bytes);
        let files = readers.into_iter().map(|(id, reader, extractor)| {
            let (ready, delivered, ahead) = Default::default();
            (id, File { extractor, input: Mutex::new(CountingReader { reader, chunks: 0 }), ready, delivered, ahead })
        });
        Self { files: files.collect(), chunk_bytes, quota_bytes }
    }

    /// Moves a file that has not been read yet to where an earlier run stood.
    pub fn resume(&self, plan: &Plan, id: PartitionId, cursor: &Cursor) -> Result<(), Error> {
        let mut input = lock(&self.files[&id].input);
        let Some(reader) = input.reader.file() else { return Ok(()) };
        if !cursor.is_in(reader)? {
            let path = &plan.sources[id.source as usize].files[id.partition as usize];
            return Err(Error::Usage(format!(
                "{path:?} is not the file that the replay began on; name a new --state and --out"
            )));
        }
        if cursor.records > 0 {
            reader.seek(cursor.position)?;
        }
        Ok(())
    }

    /// Decodes a chunk of the file that is least ahead. Says whether there was one to decode.
    pub fn decode_ahead(&self) -> bool {
        let limit = self.quota_bytes.div_ceil(self.chunk_bytes) + 1;
        let least_ahead = self.files.values().min_by_key(|file| file.ahead.load(Relaxed));
        least_ahead.filter(|file| file.ahead.load(Relaxed) < limit).map(|file| self.decode(file)).is_some()
    }

    fn decode(&self, file: &File) {
        let (number, chunk) = {
            let mut input = lock(&file.input);
            if file.ahead.fetch_update(Relaxed, Relaxed, |ahead| ahead.checked_add(1)).is_err() {
                return;
            }
            let chunk = input.reader.next(self.chunk_bytes);
            if !matches!(chunk, Ok(Some(_))) {
                file.ahead.store(usize::MAX, Relaxed);
            }
            input.chunks += 1;
            (input.chunks - 1, chunk)
        };
        let block = chunk.map(|chunk| chunk.map(|chunk| chunk.decode(&file.extractor)));
        let mut ready = lock(&file.ready);
        let (index, length) = (number - ready.taken, ready.blocks.len());
        ready.blocks.resize_with(length.max(index + 1), || None);
        ready.blocks[index] = Some(block);
        file.delivered.notify_one();
    }

    /// The file's next block. Only the worker that reads the partition calls this, and not after the end.
    pub fn take(&self, id: PartitionId) -> Next {
        let file = &self.files[&id];
        let is_ready = |ready: &Ready| ready.blocks.front().is_some_and(Option::is_some);
        while !is_ready(&lock(&file.ready)) {
            if file.ahead.load(Relaxed) == 0 {
                self.decode(file);
            } else if !self.decode_ahead() {
                drop(file.delivered.wait_while(lock(&file.ready), |ready| !is_ready(ready)));
            }
        }
        let _ = file.ahead.fetch_update(Relaxed, Relaxed, |ahead| (ahead < usize::MAX).then(|| ahead - 1));
        let mut ready = lock(&file.ready);
        ready.taken += 1;
        ready.blocks.pop_front().flatten().unwrap_or(Ok(None))
    }

    /// Bytes read and bytes in all, as on disk.
    pub fn progress(&self) -> (u64, u64) {
        let progress = |file: &File| lock(&file.input).reader.file().map(|it| (it.consumed(), it.size().unwrap_or(0)));
        self.files.values().filter_map(progress).fold((0, 0), |sum, (read, size)| (sum.0 + read, sum.1 + size))
    }

    /// What was assumed in order to read each file.
    pub fn notes(&self, plan: &Plan) -> Vec<String> {
        let notes = self.files.iter().flat_map(|(id, file)| {
            let path = || &plan.sources[id.source as usize].files[id.partition as usize];
            let notes = lock(&file.input).reader.file().map(|reader| reader.notes()).unwrap_or_default();
            notes.into_iter().map(move |note| format!("{:?}: {note}", path()))
        });
        notes.collect()
    }
}
