//! Values that are nearly what a pipeline looks for, and files with nothing in them.

use crate::support::Scratch;

#[test]
fn a_value_that_nearly_fits_is_pointed_out_and_can_be_mended() {
    let clean = Scratch::copy_of("examples/payments");
    let ended = clean.run("corrflow replay payments.toml --out out").expect(0, &[]);
    assert!(!ended.stderr.contains(" holds "), "{}", ended.stderr);
    for untidy in ["declined.", "ｄｅｃｌｉｎｅｄ", " Declined "] {
        let scratch = Scratch::copy_of("examples/payments");
        scratch.edit("cards.jsonl", "declined", untidy);
        let warning = format!("in source `cards`, `status` holds \"{untidy}\", which does not equal 'declined'");
        scratch.run("corrflow replay payments.toml").expect(0, &[&warning]);
    }

    let scratch = Scratch::copy_of("examples/payments");
    scratch.edit("cards.jsonl", "declined", " Declined");
    scratch.edit("calls.jsonl", "c-17", "c-17 ");
    scratch.run("corrflow replay payments.toml").expect(0, &["`customer_id` holds \"c-17 \", whose spaces"]);
    scratch.edit("payments.toml", "status =", "lower(trim(status)) =");
    scratch.edit(
        "payments.toml",
        "[sources.calls]",
        "[sources.calls]\nderive = { customer_id = \"trim(customer_id)\" }",
    );
    let ended = scratch.run("corrflow replay payments.toml --out out").expect(0, &[]);
    assert!(!ended.stderr.contains(" holds "), "{}", ended.stderr);
    let [mended, clean] = [scratch, clean].map(|it| it.records("out/correlation.decline_then_call.jsonl"));
    assert_eq!(mended, clean);
}

#[test]
fn an_empty_file_is_pointed_out() {
    let scratch = Scratch::copy_of("examples/payments");
    scratch.write("calls.jsonl", "");
    scratch.run("corrflow replay payments.toml").expect(0, &["calls.jsonl\": it is empty"]);
}
