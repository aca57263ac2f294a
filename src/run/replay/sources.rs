//! Opens the files and topics of a replay, and finds the tick at which it begins.

use std::sync::Arc;

use corrflow_dataflows::runtime::{PartitionClock, PartitionId};
use corrflow_dataflows::{MINUS_INFINITY, Time};

use super::arrivals::{self, Arrivals};
use super::{Options, lookalikes};
use crate::base::error::{Error, Result};
use crate::base::paths::is_standard_input;
use crate::cluster::Topology;
use crate::engine::input::{Cursor, Extractor, Spellings};
use crate::engine::{PartitionProgress, RunState, reader_of};
use crate::io::broker::OpenPartition;
use crate::io::sources::{BoundedReader, FileOpener, Prefetcher};
use crate::plan::{Plan, Source};

/// Mostly the first few records of a file give its first arrival.
const FIRST_CHUNK_BYTES: usize = 4 << 10;
const CHUNK_BYTES: usize = 256 << 10;

pub(super) struct ReplaySources {
    plan: Arc<Plan>,
    opener: FileOpener,
    /// The partitions of the sources that are read from topics.
    topics: Vec<(PartitionId, OpenPartition)>,
    pub spellings: Spellings,
}

impl ReplaySources {
    pub fn new(plan: &Arc<Plan>, options: &Options<'_>) -> Result<Self> {
        let opener = FileOpener::new(plan, options.state.is_some(), options.topology)?;
        let mut topics = Vec::new();
        for (source, settings) in read_sources(plan) {
            let Some((topic, kafka)) = settings.topic.as_ref().zip(plan.kafka.as_ref()) else { continue };
            let from = options.range.as_ref().map_or(MINUS_INFINITY, |range| range.needs_from(plan, source as usize));
            let partitions = crate::io::connect(kafka)?.retained(topic, from)?;
            topics.extend((0..).map(|partition| PartitionId { source, partition }).zip(partitions));
        }
        Ok(Self { plan: Arc::clone(plan), opener, topics, spellings: Spellings::default() })
    }

    fn extractor(&self, source: usize) -> Extractor {
        Extractor::new(&self.plan, source, true).sharing(&self.spellings)
    }

    /// Opens the partitions that this process reads.
    pub fn prefetcher(&mut self, topology: &Topology) -> Result<Prefetcher> {
        let (plan, mut readers) = (Arc::clone(&self.plan), Vec::new());
        for (id, open) in &self.topics {
            readers.push((*id, open()?, self.extractor(id.source as usize)));
        }
        for (source, settings) in read_sources(&plan) {
            for (id, file) in (0..).map(|partition| PartitionId { source, partition }).zip(&settings.files) {
                if !file.is_file() && !is_standard_input(file) {
                    return Err(Error::Usage(format!(
                        "{file:?} is not a regular file; save what it gives, or pipe it in with path = \"-\""
                    )));
                }
                if topology.hosts(reader_of(&plan, id, topology.workers())) {
                    readers.push((id, Box::new(self.opener.open(file, settings)?), self.extractor(source as usize)));
                }
            }
        }
        Ok(Prefetcher::new(readers, &plan, topology))
    }

    /// Where a new replay stands: at the tick of the earliest arrival in any partition.
    pub fn initial_state(&mut self) -> Result<RunState> {
        let (plan, mut partitions) = (Arc::clone(&self.plan), Vec::new());
        for (source, open) in self.topics.iter().map(|(id, open)| (id.source as usize, open)) {
            partitions.push((source, String::new(), self.first_arrival(source, &mut *open()?, FIRST_CHUNK_BYTES)?));
        }
        for (index, source) in read_sources(&plan).map(|(index, source)| (index as usize, source)) {
            if let Some(first) = source.files.first() {
                lookalikes::warn_of(&plan, index, self.opener.open(first, source)?);
            }
            for (number, file) in source.files.iter().enumerate() {
                let mut reader = self.opener.open(file, source)?;
                let log = format!("{} of {} bytes", source.patterns.name(file), reader.size().unwrap_or(0));
                // A source's first file is also the sample in which keys are checked for differing spellings.
                let bytes = if number == 0 { CHUNK_BYTES } else { FIRST_CHUNK_BYTES };
                partitions.push((index, log, self.first_arrival(index, &mut reader, bytes)?));
            }
        }
        self.spellings.count_anew();
        for own in partitions.chunk_by_mut(|a, b| a.0 == b.0) {
            let source = &plan.sources[own[0].0];
            arrivals::hold_back_far_files(source, own.iter_mut().filter_map(|(.., first)| first.as_mut()));
        }
        let next = plan.tick.tick_of(partitions.iter().filter_map(|(.., first)| *first).min().unwrap_or(0));
        let (start, mut run_state) = (plan.tick.clock_of(next - 1), RunState::new(&plan, next));
        for (source, log, first) in partitions {
            let cursor = Cursor { arrival: first.unwrap_or(start), ..Cursor::at(0) };
            let clock = PartitionClock::new(start);
            run_state.sources[source].partitions.push(PartitionProgress { log, cursor, clock });
        }
        Ok(run_state)
    }

    /// The arrival that the records at the top of a partition get. At least `bytes` of it are decoded.
    fn first_arrival(&self, source: usize, reader: &mut dyn BoundedReader, mut bytes: usize) -> Result<Option<Time>> {
        let extractor = self.extractor(source);
        Arrivals::first(&self.plan.sources[source], || {
            Ok(reader.next(std::mem::replace(&mut bytes, CHUNK_BYTES))?.map(|chunk| chunk.decode(&extractor)))
        })
    }
}

/// In a replay, the first use of each table reads it for all.
fn read_sources(plan: &Plan) -> impl Iterator<Item = (u32, &Source)> {
    (0..).zip(&plan.sources).filter(|(_, source)| !source.is_later_use())
}
