//! What is to be run, as plain data. A plan is a pipeline file after every check: its names have become positions in
//! lists, its conditions are compiled and its modules are configured. Nothing in it changes during a run.

mod alternative;
mod consumers;
mod correlation_field;
mod derivation;
mod entity;
mod insight;
mod overload;
mod pool;
mod row;
mod rule;
mod rules_read;
mod scope;
mod source;
mod step;
mod table;
mod template;

use std::path::PathBuf;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::Onsets;

pub(crate) use alternative::{Alternative, RoleKey};
pub(crate) use consumers::{Consumers, ConsumersBySource, IndexedRole, RoleIndex};
pub(crate) use correlation_field::CorrelationField;
pub(crate) use derivation::Derivation;
pub(crate) use entity::{Class, Identifiers, Normalization, Subject};
pub(crate) use insight::{FEEDBACK_FIELDS, Insight};
pub(crate) use overload::Overload;
pub(crate) use pool::{Pool, PoolInput, Pools};
pub(crate) use row::RowFields;
pub(crate) use rule::{Rule, Severity};
pub(crate) use rules_read::rules_read;
pub(crate) use scope::{
    CONTEXT_SLOT, ColumnRead, ColumnValue, FEW_SCOPES, Input, LOG_SOURCE, MANY_SCOPES, Role, Scope, ScopeId,
    ScopeIndex, Usage,
};
pub(crate) use source::{Canonical, Content, Source, SourceFingerprints, Start};
pub(crate) use step::Step;
pub(crate) use table::TableUse;
pub(crate) use template::{Piece, Template};

/// The slots of the fields that make up one key. A *slot* is a field's position in its source's layout.
pub(crate) type Slots = Vec<usize>;

pub(crate) struct Plan {
    pub name: String,
    pub tick: Duration,
    pub checkpoint_interval: Option<Duration>,
    pub kafka: Option<Kafka>,
    /// A hash of every setting that the output depends on, except the tick.
    pub fingerprint: String,
    /// The part of output names that stands for this pipeline, as in `insight.DOMAIN`.
    pub domain: String,
    /// Aliases come first, so that those of a tick are known to all its events.
    pub sources: Vec<Source>,
    /// A scope comes after those whose correlations it reads.
    pub scopes: Vec<Scope>,
    /// Events are routed in numbered *lanes*: first one for each scope, and then one for each input of a pool.
    pub pools: Pools,
    pub classes: Vec<Class>,
    pub insights: Vec<Insight>,
    pub overload: Overload,
    /// What scopes read of one another's rules, as [`rules_read()`] gives it.
    pub rules_read: String,
    /// The patterns of `--scope`, if it has only the scopes that they pick.
    pub picks: Vec<String>,
    pub consumers_by_source: ConsumersBySource,
}

/// What a pipeline is loaded for. It decides which of a source's `path`, `topic` and `canonical` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Validate,
    Replay,
    /// A replay of files of which nothing is known, whose sources are [lenient](Source::is_lenient).
    Scan,
    /// A replay that only writes canonical events, of every source that has entities.
    Rebuild,
    /// A replay that reads each source's topic, if it has one.
    ReplayTopics,
    Run(Stage),
}

/// The part of a pipeline that one deployment runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Stage {
    /// Correlate straight from the sources, and write their canonical topics too
    All,
    /// Only write the canonical topics
    Ingest,
    /// Only correlate, reading the canonical topic of each source that has one
    Correlate,
}

/// The value of a Kafka setting.
#[derive(Clone)]
#[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only Kafka needs it"))]
pub(crate) enum Setting {
    Plain(String),
    /// The name of an environment variable.
    Env(String),
}

#[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only Kafka needs it"))]
pub(crate) struct Kafka {
    pub brokers: Setting,
    /// The partition count of the topics that corrflow creates.
    pub partitions: u32,
    pub replication: Option<u16>,
    /// The generation of the canonical topics, counted from 1.
    pub generation: u32,
    /// The topic of all scopes that name none.
    pub correlation_topic: Option<String>,
    /// The topics that this pipeline may write although another one does too.
    pub shared_topics: Vec<String>,
    pub settings: Vec<(String, Setting)>,
}

/// The ending that a generation adds to the names of its canonical topics and of the deployment that writes them.
pub(crate) fn generation_suffix(generation: u32) -> String {
    if generation > 1 { format!(".g{generation}") } else { String::new() }
}

impl Plan {
    /// Where a scope stands in this plan, if it is in it.
    pub fn scope_index(&self, id: &ScopeId) -> Option<ScopeIndex> {
        self.scopes.iter().position(|scope| scope.name == id.name())
    }

    /// A hash of the scopes' rules, which their correlations carry. It is empty if none has one.
    pub fn rules_hash(&self) -> String {
        let rules: Vec<_> = self.scopes.iter().filter_map(|scope| Some((&scope.name, scope.rule.as_ref()?))).collect();
        let hash = || blake3::hash(&serde_json::to_vec(&rules).unwrap_or_default()).to_hex()[..32].to_owned();
        if rules.is_empty() { String::new() } else { hash() }
    }

    pub fn generation(&self) -> u32 {
        self.kafka.as_ref().map_or(1, |kafka| kafka.generation)
    }

    /// What the ledger, the retry topic and the state folder of a deployment on Kafka are named after.
    pub fn deployment(&self, stage: Stage) -> String {
        match stage {
            Stage::All => self.name.clone(),
            Stage::Ingest => format!("{}.ingest{}", self.name, generation_suffix(self.generation())),
            Stage::Correlate => format!("{}.correlate", self.name),
        }
    }

    /// The state folder of a deployment on Kafka that is given no `--state`.
    pub fn state_folder(&self, stage: Stage) -> PathBuf {
        format!("corrflow-state/{}", self.deployment(stage)).into()
    }

    /// Each scope that reads `source`, and the source's place among that scope's inputs. Of a table's uses, only
    /// the first of each form counts.
    pub fn readers(&self, source: usize) -> impl Iterator<Item = (usize, usize)> {
        self.consumers(source, false).inputs.iter().map(|&(scope, place)| (scope as usize, usize::from(place)))
    }

    pub fn lanes(&self) -> usize {
        self.scopes.len() + self.pools.inputs.len()
    }

    /// The input of a pool whose lane this is, if it is no scope's.
    #[inline]
    pub fn pool_input(&self, lane: usize) -> Option<&PoolInput> {
        self.pools.inputs.get(lane.checked_sub(self.scopes.len())?)
    }

    /// The scopes whose correlations `scope` reads.
    pub fn upstream<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = usize> + 'a {
        scope.inputs.iter().filter_map(|input| match self.sources[input.source].content {
            Content::Correlations(upstream) => Some(upstream),
            _ => None,
        })
    }

    /// What other scopes and insights read of a scope's bursts.
    pub fn onsets(&self, scope: ScopeIndex) -> Onsets {
        if !self.scopes[scope].operator.declaration().finds_bursts() {
            return Onsets::Unread;
        }
        let sources = self.sources.iter().filter(|it| matches!(it.content, Content::Correlations(of) if of == scope));
        let by_sources = sources.map(|source| if source.every_hit { Onsets::AtEveryHit } else { Onsets::Once });
        let by_insights = self.insights.iter().any(|insight| insight.scopes.contains(&scope)).then_some(Onsets::Once);
        by_sources.chain(by_insights).max().unwrap_or(Onsets::Unread)
    }

    /// All sources that a scope's results depend on.
    pub fn feeding(&self, scope: &Scope) -> Vec<usize> {
        let is_alias = |source: &usize| match &self.sources[*source].content {
            Content::Aliases(identifiers, _) => self.classes[identifiers.class].name == scope.class,
            _ => false,
        };
        let aliases = self.sources.iter().take_while(|it| matches!(it.content, Content::Aliases(..))).count();
        let mut sources: Vec<_> = self.upstream(scope).flat_map(|it| self.feeding(&self.scopes[it])).collect();
        sources.extend(scope.inputs.iter().map(|input| input.source).chain((0..aliases).filter(is_alias)));
        sources.sort_unstable();
        sources.dedup();
        sources
    }

    /// Whether a source's records can be skipped unread under overload, because nothing needs all of them.
    pub fn can_skip(&self, source: usize) -> bool {
        let Source { topic, content, canonical, .. } = &self.sources[source];
        let is_spared = |(scope, input): (usize, usize)| {
            let scope = &self.scopes[scope];
            let gives_up = [Step::Suspend, Step::ShedInput].into_iter().any(|step| self.overload.touches(step, scope));
            !gives_up || scope.inputs[input].usage.is_rows()
        };
        topic.is_some()
            && matches!(content, Content::Events)
            && canonical.is_none()
            && !self.readers(source).any(is_spared)
    }

    /// The source of reports on insights, and how long after an insight's end they are taken.
    pub fn feedback(&self) -> Option<(usize, Duration)> {
        self.sources.iter().enumerate().find_map(|(index, source)| match source.content {
            Content::Feedback(retain) => Some((index, retain)),
            _ => None,
        })
    }
}
