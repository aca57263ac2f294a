//! Timelines, which skip over empty ticks, give the watermarks of a naive evaluation that visits each.

mod harness;

use corrflow_dataflows::{INFINITY, MINUS_INFINITY};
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
        let (mut expected, mut marks) = (vec![[MINUS_INFINITY; 4]], Vec::new());
        for tick in naive.ticks() {
            for index in 0..naive.partitions.len() {
                while tick <= naive.partitions[index].last_tick && rng.f64() < busy {
                    let arrival = rng.i64(naive.clock(tick - 1)..naive.clock(tick));
                    marks.push(naive.record(index, arrival - rng.i64(-5..20), arrival));
                }
            }
            marks.extend(naive.endings(tick));
            let before = expected[expected.len() - 1];
            let now = std::array::from_fn(|scope| naive.watermark(&scopes[scope], tick, before[scope]));
            let is_last = tick + 1 == naive.ticks().end;
            if is_last || rng.f64() < cut {
                // A round may stop inside this tick, with some of its marks already heard.
                let heard = rng.usize(marks.partition_point(|mark| mark.tick < tick)..=marks.len());
                let from = engine.next;
                for (scope, timeline) in engine.advance(&marks[..heard], tick).iter().enumerate() {
                    assert_eq!(timeline.ticks(), from..tick);
                    let seen: Vec<_> = (from - 1..tick).map(|tick| timeline.at(tick)).collect();
                    assert_eq!(seen, expected.iter().map(|all| all[scope]).collect::<Vec<_>>(), "{naive:?}");
                    assert_eq!([timeline.last(), engine.scopes[scope].watermark], [before[scope]; 2]);
                }
                marks.drain(..heard);
                expected = vec![before];
            }
            expected.push(now);
        }
        assert!(engine.advance(&marks, naive.ticks().end).iter().all(|timeline| timeline.last() == INFINITY));
    });
}
