//! What a sound pipeline becomes.

use corrflow_dataflows::runtime::Emit;
use corrflow_dataflows::{Duration, Roles};

use super::{Folder, PIPELINE};
use crate::plan::ColumnValue;

#[test]
fn names_become_slots_and_order_is_kept() {
    let loaded = Folder::new().loaded(&[]);
    assert!(loaded.warnings.is_empty());
    let [cards, calls] = &loaded.plan.sources[..] else { panic!("two sources") };
    assert_eq!((cards.name.as_str(), cards.layout.format, calls.layout.format), ("cards", None, None));
    assert_eq!(cards.layout.fields, ["at", "id", "status", "holder", "amount"]);
    assert_eq!(calls.layout.fields, ["day", "hour", "caller.id", "amount"]);
    assert_eq!((&cards.time, &cards.event_id, &calls.time), (&vec![0], &Some(vec![1]), &vec![0, 1]));
    assert_eq!((cards.max_skew, calls.max_skew), (Some(Duration::from_secs(5)), None));

    let [of_calls, of_cards] = &loaded.plan.scopes[0].inputs[..] else { panic!("two inputs") };
    assert_eq!((of_calls.source, key(of_calls), of_cards.source, key(of_cards)), (1, &vec![2], 0, &vec![3]));
    assert!(matches!((&of_calls.conditions[..], &of_cards.conditions[..]), ([(0, None)], [(1, Some(_))])));
    // The columns are `amount` as text for the sum, then `amount` and `status` as evidence.
    let [None, Some(amount), None] = &of_calls.columns[..] else { panic!("calls supply one column") };
    assert!(amount.roles == Roles::from_iter([0]) && matches!(amount.value, ColumnValue::Json(3)));
    let [Some(summed), Some(_), Some(_)] = &of_cards.columns[..] else { panic!("cards supply all columns") };
    assert!(matches!(&summed.value, ColumnValue::Text(slots) if *slots == [4]));
}

#[test]
fn defaults_apply() {
    let folder = Folder::new();
    let plan = folder.loaded(&[("name = \"payments\"\ntick = \"1s\"", "")]).plan;
    let (source, scope, hour) = (&plan.sources[0], &plan.scopes[0], Duration::from_secs(3600));
    assert_eq!((plan.name.as_str(), plan.tick.micros()), ("my_pipeline", 100_000));
    assert_eq!((source.max_future, source.dedup_window, source.idleness), (hour, hour, None));
    assert_eq!((scope.allowed_lateness, scope.emit), (Duration::ZERO, Emit::OnClose));

    let emit = |window| folder.loaded(&[("{ tumbling = \"5m\" }", window)]).plan.scopes[0].emit;
    assert_eq!([emit("\"global\""), emit("\"global\"\nemit = \"final\"")], [Emit::Early, Emit::Final]);
}

#[test]
fn scopes_that_share_a_role_share_a_pool_in_which_each_condition_stands_once() {
    let (sources, scope) = PIPELINE.split_at(PIPELINE.find("[scopes.").unwrap());
    let copy = |number: usize, from, to: &str| scope.replace("fraud", &format!("s{number}")).replace(from, to);
    let mut scopes = vec![copy(0, "5m", "6m"), copy(1, "tumbling", "session"), copy(2, "tumbling", "session")];
    scopes.extend((3..43).map(|number| copy(number, "declined", &number.to_string())));
    let pools = Folder::new().load_text(sources.to_owned() + &scopes.concat()).unwrap().plan.pools;
    let [pool] = &pools.all[..] else { panic!("{} pools", pools.all.len()) };
    assert_eq!((pool.members.len(), pool.members[1].scope, pool.readers.len()), (41, 3, 42));
    let mut conditions: Vec<_> = pools.inputs.iter().map(|it| it.input.conditions.len()).collect();
    conditions.sort_unstable();
    assert_eq!(conditions, [1, 9, 32]);
}

#[test]
fn scopes_join_no_pool_unless_it_can_keep_events_from_them() {
    let (sources, _) = PIPELINE.split_at(PIPELINE.find("[scopes.").unwrap());
    let pools = |role: &dyn Fn(usize) -> String| {
        let head = "entity = 'customer'\nwindow = { sliding = '5m', every = '1m' }";
        let scope =
            |at| format!("[scopes.s{at}]\n{head}\nevents = [{{ role = 'a', source = 'cards', {} }}]\n", role(at));
        let text = sources.to_owned() + &(0..9).map(scope).collect::<String>();
        Folder::new().load_text(text).unwrap().plan.pools.all.len()
    };
    assert_eq!(pools(&|at| format!("min = {}", at + 2)), 1);
    assert_eq!(pools(&|_| "min = 1".to_owned()), 0);
    assert_eq!(pools(&|at| format!("min = 2, where = \"status = '{at}'\"")), 0);
}

#[test]
fn lists_keep_their_order_and_globs_are_sorted() {
    let folder = Folder::new();
    for name in ["z[0].jsonl", "d/b.jsonl", "d/10.jsonl", "d/9.jsonl", "d/.swap.jsonl", "d/sub.jsonl/x", "d-2/a.jsonl"]
    {
        folder.write(name, "");
    }
    let plan = folder.loaded(&[("\"calls.jsonl\"", r#"["z[0].jsonl", "d*/*.jsonl"]"#)]).plan;
    let expected = ["z[0].jsonl", "d-2/a.jsonl", "d/10.jsonl", "d/9.jsonl", "d/b.jsonl"];
    assert_eq!(plan.sources[1].files, expected.map(|name| folder.path.join(name)));
}

#[test]
fn a_file_saved_on_windows_loads() {
    let loaded = Folder::new().load_text(format!("\u{feff}{}", PIPELINE.replace('\n', "\r\n")));
    assert_eq!(loaded.unwrap().plan.name, "payments");
}

fn key(input: &crate::plan::Input) -> &Vec<usize> {
    let crate::plan::Subject::Key(slots) = &input.subject else { panic!("not a plain key") };
    slots
}
