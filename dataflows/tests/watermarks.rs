//! Timelines, which skip over empty ticks, give the watermarks of a naive evaluation that visits each.

mod harness;

use corrflow_dataflows::runtime::{
    Idleness, PartitionClock, PartitionId, ProgressMark, RelayedWatermark, ScopeClock, SourceClock, WatermarkPair,
    Watermarks,
};
use corrflow_dataflows::{Duration, INFINITY, MINUS_INFINITY, Time};
use harness::{Clocks, for_seeds, pick};

#[test]
fn every_tick_has_the_watermark_of_a_naive_evaluation() {
    let scopes = [vec![0], vec![1], vec![2, 0], vec![0, 1, 2]];
    for_seeds(400, |rng| {
        let origin = pick(rng, &[-70, 0, 1_772_000_000_000_003]);
        let mut naive = Clocks::random(rng, 3, origin, 1, 80);
        let mut engine = naive.engine(&scopes);
        let (busy, cut) = (pick(rng, &[0.02, 0.1, 0.6]), pick(rng, &[0.02, 0.2, 1.0]));
        // The watermarks before the round, then those of each tick in it.
        let (mut expected, mut marks) = (vec![[WatermarkPair::START; 4]], Vec::new());
        for tick in naive.ticks() {
            for index in 0..naive.partitions.len() {
                while tick <= naive.partitions[index].last_tick && rng.f64() < busy {
                    let arrival = rng.i64(naive.clock(tick - 1)..naive.clock(tick));
                    marks.push(naive.record(index, arrival - rng.i64(-5..20), arrival));
                }
            }
            marks.extend(naive.endings(tick));
            let before = expected[expected.len() - 1];
            let now = std::array::from_fn(|scope| naive.watermarks(&scopes[scope], tick, before[scope]));
            let is_last = tick + 1 == naive.ticks().end;
            if is_last || rng.f64() < cut {
                // A round may stop inside this tick, with some of its marks already heard.
                let heard = rng.usize(marks.partition_point(|mark| mark.tick < tick)..=marks.len());
                let from = engine.next;
                for (scope, timeline) in engine.advance(&marks[..heard], tick).iter().enumerate() {
                    assert_eq!(timeline.ticks(), from..tick);
                    let seen: Vec<_> = (from - 1..tick).map(|tick| timeline.at(tick)).collect();
                    assert_eq!(seen, expected.iter().map(|all| all[scope]).collect::<Vec<_>>(), "{naive:?}");
                    assert_eq!([timeline.last(), engine.scopes[scope].reached], [before[scope]; 2]);
                }
                marks.drain(..heard);
                expected = vec![before];
            }
            expected.push(now);
        }
        assert!(
            engine
                .advance(&marks, naive.ticks().end)
                .iter()
                .all(|timeline| timeline.last() == WatermarkPair::both(INFINITY))
        );
    });
}

/// One scope over a source of three partitions that are idle after 30 µs, and not waited for after 100.
fn by_default() -> Watermarks {
    let [idle_timeout, max_silence] = [30, 100].map(Duration::from_micros);
    let source = SourceClock {
        max_skew: Some(Duration::ZERO),
        idleness: Some(Idleness { idle_timeout, max_silence, of_whole_source: false }),
        declared_idle: false,
        declared_settled: None,
        partitions: vec![PartitionClock::new(0); 3],
    };
    let scope = ScopeClock { sources: vec![0], upstream: Vec::new(), reached: WatermarkPair::START };
    Watermarks { tick: Duration::from_micros(1), next: 0, sources: vec![source], scopes: [scope].into_iter().collect() }
}

/// Both watermarks at `clock`, after records that are each a partition, an arrival and a time.
fn after(clocks: &mut Watermarks, records: &[(u32, Time, Time)], clock: Time) -> [Time; 2] {
    let mark = |&(partition, alive_at, newest)| ProgressMark {
        tick: alive_at,
        id: PartitionId { source: 0, partition },
        newest,
        alive_at,
        ended: false,
    };
    let reached = clocks.advance(&records.iter().map(mark).collect::<Vec<_>>(), clock)[0].last();
    [reached.watermark, reached.settled]
}

#[test]
fn by_default_a_silent_partition_is_left_behind_but_a_silent_source_is_not() {
    let mut clocks = by_default();
    assert_eq!(after(&mut clocks, &[(0, 10, 500), (1, 10, 400)], 29), [MINUS_INFINITY; 2]);
    assert_eq!(after(&mut clocks, &[], 30), [400, MINUS_INFINITY]);
    assert_eq!(after(&mut clocks, &[], 100), [500, 400]);
    assert_eq!(after(&mut clocks, &[], 100_000), [500, 500]);
    assert_eq!(clocks.sources[0].active(100_000), [0]);
}

#[test]
fn the_first_partition_of_a_source_that_comes_back_does_not_make_the_others_late() {
    let mut clocks = by_default();
    assert_eq!(after(&mut clocks, &[(0, 10, 10), (1, 10, 10)], 1000), [10, 10]);
    assert_eq!(after(&mut clocks, &[(0, 1000, 990)], 1010), [990, 10]);
    assert_eq!(after(&mut clocks, &[(1, 1020, 300)], 1030), [990, 300]);
}

#[test]
fn a_source_that_is_declared_idle_settles_only_as_far_as_is_declared() {
    let mut clocks = by_default();
    clocks.sources[0].idleness = None;
    clocks.sources[0].partitions.truncate(1);
    clocks.sources[0].declared_idle = true;
    clocks.sources[0].declared_settled = Some(RelayedWatermark { watermark: 200, idle: false });
    assert_eq!(after(&mut clocks, &[(0, 10, 500)], 20), [500, 200]);
}
