//! Sliding scopes that all read W1's logins. Those are to be decoded, sent and kept once, however many scopes there are.

use anyhow::{Result, ensure};

use super::Bench;
use crate::corrflow::total;
use crate::generator::Spec;
use crate::report::Target;
use crate::rounds::Rounds;
use crate::workload::Workload::W1;

const FEW: u32 = 10;
const MANY: u32 = 1000;
const EVENTS: u64 = 3_000_000;
const TIME: Target = Target::AtMost(3.0);
const MEMORY: Target = Target::AtMost(2.0);

/// Every other scope wants a call about a merchant of its own as well, and the others want many logins.
fn pipeline(scopes: u32) -> String {
    let sources = &W1.pipeline()[..W1.pipeline().find("[scopes.").expect("W1 has a scope")];
    let scope = |number: u32| {
        let (width, login) = (20 + 10 * (number % 10), "role = 'login', source = 'events', where = \"type = 'login'\"");
        let call = format!("type = 'call' AND merchant = 'm-{number:04}'");
        let roles = match number % 2 {
            0 => format!("{{ {login} }}, {{ role = 'call', source = 'events', where = \"{call}\" }}"),
            _ => format!("{{ {login}, min = {} }}", 10 + number / 10),
        };
        format!(
            "[scopes.s{number}]\nentity = 'customer'\nwindow = {{ sliding = '{width}s', every = '10s' }}\n\
             allowed_lateness = '200s'\nevents = [{roles}]\n"
        )
    };
    sources.to_owned() + &(0..scopes).map(scope).collect::<String>()
}

/// A thousand scopes against ten.
pub fn run(bench: &mut Bench) -> Result<()> {
    let events = bench.traces.events.unwrap_or(EVENTS);
    let trace = bench.trace(W1, Spec { events, ..bench.traces.spec(W1) })?;
    let (few, many) = (trace.variant("pools-few", &pipeline(FEW))?, trace.variant("pools", &pipeline(MANY))?);
    let out = bench.cache.scratch()?;
    bench.corrflow.replay(&many, events, &[], out.path())?;
    let admitted = total(out.path(), "scopes", "admitted")?;
    ensure!(admitted > events * u64::from(MANY) / 10, "the scopes admit only {admitted} events, and so share little");

    let rounds = Rounds::time(bench.rounds, || bench.time_variant(&trace, &few), || bench.time_variant(&trace, &many))?;
    bench.both_figures(["corrflow, 10 scopes that share a role", "corrflow, 1,000 that do"], &trace, &rounds);
    bench.report.ratio("Time for 1,000 scopes that share a role over 10", rounds.slowdown(), TIME);
    let memory = rounds.ratio(|few, many| many.peak_mib / few.peak_mib);
    bench.report.ratio("Memory for 1,000 scopes that share a role over 10", memory, MEMORY);
    Ok(())
}
