//! `corrflow dlq replay`: tries each waiting record against the mended pipeline, and feeds those that pass.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::entry::{DlqEntry, Filter, INGEST, RESOLUTION, entry_id, scan_entries};
use super::retry_log::{Fed, open_writer};
use super::rows::{self, Rows};
use crate::base::error::{Error, Result};
use crate::base::log::say;
use crate::base::text::{counted, printable};
use crate::base::{clock, faults};
use crate::commands::common::{load, print};
use crate::config::Operators;
use crate::engine::input::{Extractor, Record, Target, decode_retries};
use crate::io::broker::RetryWriter;
use crate::io::read_back::{OutputLocation, broker_of};
use crate::io::sinks::Folder;
use crate::plan::{Plan, Purpose, Source, Stage};
use crate::record::{RETRY_LOG, Retry, retry_topic, takes_retries};

/// Entries are tried and committed in batches of about this size.
const BATCH_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The corrected pipeline file
    pipeline: PathBuf,
    /// The output folder of the run [default: the topics of the pipeline's Kafka cluster]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The deployment that is to read the records
    #[arg(long, value_enum, default_value_t = Stage::All)]
    stage: Stage,
    #[command(flatten)]
    filter: Filter,
    /// Only say what would be fed
    #[arg(long)]
    dry_run: bool,
}

/// An entry that has not been fed.
struct Waiting {
    id: u128,
    entry: DlqEntry,
    key: Option<Vec<u8>>,
}

struct Feeder {
    plan: Arc<Plan>,
    fed: Fed,
    /// `None` in a dry run.
    writer: Option<Box<dyn RetryWriter>>,
    sent: u64,
    /// The entries that were not fed, by source and by cause: their number, and the details of the first.
    left: BTreeMap<(String, String), (u64, String)>,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let plan = load(&self.pipeline, Purpose::Run(self.stage), operators)?;
        if let Some(name) = self.filter.source.as_ref().filter(|it| plan.sources.iter().all(|own| own.name != **it)) {
            let names: Vec<_> = plan.sources.iter().map(|source| source.name.as_str()).collect();
            return Err(Error::Usage(format!("there is no source {name:?}; write one of {}", names.join(", "))));
        }
        let (location, log) = self.deployment(&plan)?;
        let writer = if self.dry_run { None } else { Some(open_writer(&location, &plan, &log)?) };
        let fed = Fed::read(&location, &[log])?;
        let mut feeder = Feeder { plan: Arc::clone(&plan), fed, writer, sent: 0, left: BTreeMap::new() };
        let (mut batch, mut bytes, mut earlier) = (Vec::new(), 0, 0);
        for output in [INGEST, RESOLUTION] {
            scan_entries(&location, output, Some(&plan), |entry, stored| {
                let id = entry_id(output, stored);
                let is_fed = feeder.fed.entries.contains(&id);
                if !self.filter.passes(&entry) {
                    return Ok(());
                } else if is_fed {
                    earlier += 1;
                } else if output == RESOLUTION && entry.scope.is_none() {
                    feeder.leave(&entry, "refused after being read: a link or a report has to be sent anew");
                } else {
                    bytes += stored.value.len() + size_of::<Waiting>();
                    batch.push(Waiting { id, entry, key: stored.key.map(<[u8]>::to_vec) });
                }
                if bytes > BATCH_BYTES {
                    bytes = 0;
                    feeder.feed(&std::mem::take(&mut batch))?;
                }
                Ok(())
            })?;
        }
        feeder.feed(&batch)?;
        self.print_result(&feeder, earlier)
    }

    /// Where the deployment's output is, and the name of its retry log there.
    fn deployment(&self, plan: &Plan) -> Result<(OutputLocation, String)> {
        let Some(out) = &self.out else {
            let broker = broker_of(plan)?;
            broker.require_ledger(plan, self.stage)?;
            return Ok((OutputLocation::Topics(broker), retry_topic(plan, self.stage)));
        };
        let location = OutputLocation::folder(out)?;
        if !Folder::ledger_path(out).exists() {
            return Err(Error::Usage(format!(
                "{out:?} is not the output of `corrflow run`; after a replay, just replay the mended pipeline"
            )));
        }
        Ok((location, RETRY_LOG.to_owned()))
    }

    fn print_result(&self, Feeder { sent, left, .. }: &Feeder, earlier: u64) -> Result<()> {
        let verb = if self.dry_run { "Would feed" } else { "Fed" };
        let (now, staying) = (counted(*sent, "record"), left.values().map(|(count, _)| count).sum::<u64>());
        let mut lines = vec![format!("{verb} {now}; {earlier} fed before, {staying} left.")];
        for ((source, why), (count, more)) in left {
            lines.push(format!("  {}: {count} {why}{}", printable(source, 80), printable(more, 400)));
        }
        print(lines.join("\n"))?;
        if *sent > 0 {
            say(
                "The run takes them now, or when it next starts. They keep their own times, so those whose windows are \
                 final by now go to dlq.late; to count those too, replay the mended pipeline over the raw records.",
            );
        }
        Ok(())
    }
}

impl Feeder {
    fn feed(&mut self, batch: &[Waiting]) -> Result<()> {
        let (plan, mut sources) = (Arc::clone(&self.plan), BTreeMap::new());
        // Finding rows can take longer than a transaction may last, so it comes first.
        for (index, source) in plan.sources.iter().enumerate() {
            let own = batch.iter().map(|waiting| &waiting.entry).filter(|entry| entry.origin.source == source.name);
            sources.insert(&source.name, (source, Extractor::for_retries(&plan, index), rows::find(source, own)?));
        }
        for waiting in batch {
            let tried = match sources.get(&waiting.entry.origin.source) {
                Some((source, extractor, rows)) => self.try_out(waiting, source, extractor, rows),
                None => Err("of a source that this deployment does not read".to_owned()),
            };
            match tried {
                Ok(retry) if self.send(&retry)? => self.sent += 1,
                Ok(_) => self.leave(&waiting.entry, "too large for the retry topic"),
                Err(why) => self.leave(&waiting.entry, &why),
            }
        }
        self.writer.as_mut().map_or(Ok(()), |writer| writer.commit())
    }

    /// Returns false if the record is too large for the log.
    fn send(&mut self, retry: &Retry) -> Result<bool> {
        let bytes = serde_json::to_vec(retry).map_err(Error::failed)?;
        let is_sent = self.writer.as_mut().map_or(Ok(true), |writer| writer.send(&bytes))?;
        faults::crash_at("retry-sent");
        Ok(is_sent)
    }

    /// Decodes the entry as the run would. An error says why it cannot be fed.
    fn try_out(&self, waiting: &Waiting, source: &Source, extractor: &Extractor, rows: &Rows) -> Result<Retry, String> {
        let (Waiting { id, entry, key }, bytes) = (waiting, waiting.entry.text.bytes());
        let text = match rows.get(&(entry.origin.offset, bytes.clone())) {
            _ if source.is_relayed() => Err("from a canonical topic: mend those with `corrflow recanonicalize`"),
            _ if !takes_retries(source) => {
                Err("changes to rows: they must not follow newer ones, so send the rows anew")
            }
            _ if entry.text.truncated == Some(true) => Err("cut short to fit their topic"),
            _ if self.fed.would_repeat(entry) => Err("that other scopes have counted"),
            Some(row) => Ok(row.clone()?),
            None if rows::csv_files(source).count() > 0 && !bytes.starts_with(b"{") => Err("in no file any more"),
            None => Ok(rows::object(source, &bytes)?),
        }?;
        let mut retry = Retry::new(*id, &entry.origin, entry.scope.clone(), key.clone(), text);
        let block = decode_retries(&self.plan, extractor, vec![(0, retry.clone())]);
        let (record, now) = (&block.records()[0], clock::now());
        let invalid = |record: &Record| record.quarantine(now, source.max_future.micros());
        if let Some(reason) = invalid(record) {
            retry.is_batch = entry.scope.is_none() && entry.origin.place().item.is_none();
            // Those of a batch's events that are still invalid are set aside again, each by itself.
            let as_batch = decode_retries(&self.plan, extractor, vec![(0, retry.clone())]);
            if as_batch.records().iter().any(|it| invalid(it).is_none()) {
                return Ok(retry);
            }
            return Err(format!("still {}: {}", reason.name(), block.error(0).unwrap_or("see `max_future`")));
        }
        match block.matches(record).iter().find(|found| found.target != Target::OtherScope) {
            None if entry.scope.is_some() => Err("that play no role in their scope now".to_owned()),
            Some(found) if entry.scope.is_some() && found.target == Target::Null => Err("still no_key".to_owned()),
            _ => Ok(retry),
        }
    }

    /// Entries are grouped by the part of `why` before its first colon. The rest may differ from record to record.
    fn leave(&mut self, entry: &DlqEntry, why: &str) {
        let (kind, more) = why.split_at(why.find(':').unwrap_or(why.len()));
        self.left.entry((entry.origin.source.clone(), kind.to_owned())).or_insert_with(|| (0, more.to_owned())).0 += 1;
    }
}
