//! `corrflow explain`: why an entity's correlations were emitted and revised, or why it has none.
//!
//! The pipeline is replayed unchanged, with a [`Tap`] that copies out what happens to the entity. The versions that are
//! shown are those of that replay. The entity's events are also fed to [`probe`]s: copies of the scope's operator with
//! some of its tests left out. The [`analysis`] compares them all, and builds an [`Explanation`].

mod analysis;
mod explanation;
mod probe;
mod text;
mod wording;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use corrflow_dataflows::Time;

pub(crate) use explanation::Explanation;

use crate::base::error::{Error, Result};
use crate::base::suggest::choose;
use crate::base::text::{parse_time, safe_json};
use crate::base::threads::spawn;
use crate::commands::common::{print, refused, replay_alone};
use crate::config::{Loader, Operators, WrittenScope};
use crate::engine::Tap;
use crate::plan::Purpose;
use analysis::Analysis;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file
    pipeline: PathBuf,
    #[command(flatten)]
    question: Question,
    /// Read what each source's topic still holds, in place of its files
    #[arg(long)]
    topics: bool,
    /// Print one JSON object; `corrflow schema explanation` describes it
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct Question {
    /// The scope, or its `id` [default: the pipeline's only one]
    #[arg(long, value_name = "NAME")]
    pub scope: Option<String>,
    /// The entity's key, as in a correlation's `entity`. Without it: the events of a `single_event` that name none
    #[arg(long, value_name = "KEY", allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    pub entity: String,
    /// Show only the windows that hold this event time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub at: Option<Time>,
    /// Show how things stood when the clock showed this time [default: at the end of the input]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub as_of: Option<Time>,
    /// Show at most this many windows and this many records, preferring correlations and then the latest
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: u32,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let purpose = if self.topics { Purpose::ReplayTopics } else { Purpose::Replay };
        let explanation = self.question.ask(Loader::new(&self.pipeline, purpose, operators))?;
        match self.json {
            true => print(safe_json(&serde_json::to_string(&explanation).map_err(Error::failed)?)),
            false => print(text::render(&explanation)),
        }
    }
}

impl Question {
    pub fn ask(&self, loader: Loader<'_>) -> Result<Explanation> {
        let refuse = |faults| refused(loader.path, &faults);
        let mut plan = loader.load().map_err(refuse)?.plan;
        let names: Vec<_> = plan.scopes.iter().map(|scope| scope.name.clone()).collect();
        let shown = Vec::from_iter((0..names.len()).filter(|index| plan.scopes[*index].has_output));
        let with_id = |id| {
            plan.scopes
                .iter()
                .position(|it| it.has_output && it.rule.as_ref().is_some_and(|it| it.id.as_ref() == Some(id)))
        };
        let scope = match &self.scope {
            None if shown.len() == 1 => shown[0],
            None => return Err(Error::Usage(format!("add --scope NAME; {}", choose("", "scopes", &names)))),
            Some(name) => names.iter().position(|other| other == name).or_else(|| with_id(name)).ok_or_else(|| {
                Error::Usage(format!("the pipeline has no scope {name:?}; {}", choose(name, "scopes", &names)))
            })?,
        };
        if self.entity.is_empty() && !plan.scopes[scope].inputs.iter().any(|input| input.takes_unnamed) {
            return Err(Error::Usage(format!(
                "add --entity KEY, to say which {} to explain",
                plan.scopes[scope].class
            )));
        }
        if !plan.scopes[scope].is_enabled {
            let name = &names[scope];
            return Err(Error::Usage(format!(
                "the scope `{name}` finds nothing, as it has enabled = false; remove that"
            )));
        }
        let written = WrittenScope::read(loader, &names[scope]).map_err(refuse)?;
        let written = written.ok_or_else(|| Error::failed("the pipeline has changed meanwhile; run this again"))?;
        let relaxed = written.relaxed(loader).map_err(refuse)?;

        let (sender, steps) = sync_channel(1);
        let tap = Arc::new(Tap::new(scope, &self.entity, sender));
        // The tap reads the lane of its scope, which events in a pool would bypass.
        (plan.pools, plan.consumers_by_source) = Default::default();
        // The versions that are shown are read from the output.
        plan.scopes[scope].has_output = true;
        let plan = Arc::new(plan);
        let (replayed, replay_tap) = (Arc::clone(&plan), Arc::clone(&tap));
        let replay = spawn("replay", move || {
            // The loop below waits for the end of the tap, even if the replay panics.
            let run = || replay_alone(&replayed, None, Some(Arc::clone(&replay_tap)));
            let counts = catch_unwind(AssertUnwindSafe(run));
            replay_tap.end();
            counts.unwrap_or(Err(Error::Abandoned))
        })?;
        let mut analysis = Analysis::new(&plan, scope, self, &written, relaxed);
        while let Ok(Some((tapped, options, timeline))) = steps.recv() {
            analysis.step(tapped, options, timeline);
        }
        let counts = replay.join().map_err(|_| Error::Abandoned)??;
        Ok(analysis.finish(&counts, tap.similar()))
    }
}
