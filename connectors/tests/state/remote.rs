//! Checkpoints in S3. Each case has a prefix of its own in one server, which is slow to start.

use std::path::Path;
use std::{fs, slice};

use corrflow_connectors::state::{StateError, StateFolder};
use tempfile::tempdir;

use crate::minio::{Minio, SECRET};
use crate::support::*;

#[test]
fn checkpoints_are_kept_in_s3() {
    let Some(mut minio) = Minio::start() else { return };
    another_host_resumes_from_the_remote(&minio);
    damage_here_is_mended_from_there(&minio);
    uploads_are_incremental_and_pruned(&minio);
    a_zombie_on_another_host_harms_nothing(&minio);
    what_is_not_ours_is_refused_untouched(&minio);
    bad_settings_are_explained(&minio);
    an_outage_is_not_damage(&mut minio);
}

fn open_with(minio: &Minio, prefix: &str, path: &Path) -> StateFolder {
    StateFolder::open(path, "flights", "run", Some(minio.remote(&format!("s3://state/{prefix}")))).unwrap()
}

fn another_host_resumes_from_the_remote(minio: &Minio) {
    const PREFIX: &str = "odd names/100% é+?#/";
    let mut last = None;
    for number in 1..=3 {
        let dir = tempdir().unwrap();
        let state = open_with(minio, PREFIX, dir.path());
        let newest = state.checkpoints().unwrap().into_iter().next();
        let mut database = state.load(newest.as_ref()).unwrap();
        assert!(newest.map(|id| (state.header(&id).unwrap(), id, content(&database))) == last);
        let id = advance(&mut database, number);
        state.prune(slice::from_ref(&id)).unwrap();
        assert_eq!(state.checkpoints().unwrap(), slice::from_ref(&id));
        last = Some((format!("header {number}").into_bytes(), id, content(&database)));
    }
}

fn damage_here_is_mended_from_there(minio: &Minio) {
    let dir = tempdir().unwrap();
    let state = open_with(minio, "damage", dir.path());
    let mut database = state.load(None).unwrap();
    let id = advance(&mut database, 1);
    let before = content(&database);
    drop(database);
    entries(&folder_of(&state, &id)).iter().for_each(|path| spoil(path));
    fs::remove_file(folder_of(&state, &id).join("CURRENT")).unwrap();

    let mut database = state.load(Some(&id)).unwrap();
    assert!(content(&database) == before);
    for (key, _) in minio.objects("damage/files") {
        minio.put(&key, "spoilt");
    }
    let error = state.load(Some(&id)).unwrap_err();
    assert!(matches!(error, StateError::Damaged { .. }) && error.to_string().contains("remote copy fails"), "{error}");
    let next = advance(&mut database, 2);
    assert!(content(&open(dir.path()).load(Some(&next)).unwrap()) == content(&database), "the next is whole here");
}

fn uploads_are_incremental_and_pruned(minio: &Minio) {
    let dir = tempdir().unwrap();
    let state = open_with(minio, "pruning", dir.path());
    let mut database = state.load(None).unwrap();
    advance(&mut database, 1);
    let early = minio.objects("pruning/files");
    let second = advance(&mut database, 2);
    let late = minio.objects("pruning/files");
    assert!(early.iter().all(|object| late.contains(object)), "a file was uploaded again");

    state.prune(slice::from_ref(&second)).unwrap();
    assert_eq!(minio.objects("pruning/files").len(), entries(&folder_of(&state, &second)).len() - 1);
    state.prune(&[]).unwrap();
    assert_eq!(minio.objects("pruning").len(), 2, "only the identity and this run's mark are left");

    // What was pruned is uploaded again when it is needed again.
    let third = advance(&mut database, 3);
    let elsewhere = tempdir().unwrap();
    assert!(content(&open_with(minio, "pruning", elsewhere.path()).load(Some(&third)).unwrap()) == content(&database));
}

fn a_zombie_on_another_host_harms_nothing(minio: &Minio) {
    let hosts = [(); 3].map(|()| tempdir().unwrap());
    let on_host = |host: usize| open_with(minio, "zombie", hosts[host].path());
    let first = advance(&mut on_host(0).load(None).unwrap(), 1);
    // Restarts that make no checkpoint must count on other hosts as well.
    on_host(0).load(Some(&first)).unwrap();
    let (zombie, successor) = (on_host(0), on_host(1));
    let mut old = zombie.load(Some(&first)).unwrap();
    let mut new = successor.load(Some(&first)).unwrap();
    let second = advance(&mut new, 2);
    advance(&mut old, 2);
    zombie.prune(&[]).unwrap();

    let third_host = on_host(2);
    assert_eq!(third_host.checkpoints().unwrap(), slice::from_ref(&second));
    assert!(content(&third_host.load(Some(&second)).unwrap()) == content(&new));
}

fn what_is_not_ours_is_refused_untouched(minio: &Minio) {
    let dir = tempdir().unwrap();
    open_with(minio, "refusals/ours", &dir.path().join("ours"));
    minio.put("refusals/photos/cat.jpg", "a cat");
    minio.put("refusals/newer/corrflow-state.json", r#"{"format": 2}"#);
    let before = (minio.objects("refusals"), files(dir.path()));
    for (folder, prefix, pipeline, kind, message) in [
        ("new", "ours", "trains", "run", "s3://state/refusals/ours holds the state of pipeline"),
        ("new", "ours", "flights", "replay", "not of a \"replay\""),
        ("new", "photos", "flights", "run", "\"cat.jpg\""),
        ("new", "newer", "flights", "run", "state format 2"),
        ("ours", "empty", "trains", "run", "ours\" holds the state of pipeline"),
    ] {
        let remote = minio.remote(&format!("s3://state/refusals/{prefix}"));
        let error = StateFolder::open(&dir.path().join(folder), pipeline, kind, Some(remote)).unwrap_err();
        assert!(error.is_refusal() && error.to_string().contains(message), "{error}");
    }
    assert!((minio.objects("refusals"), files(dir.path())) == before);
    assert_eq!(entries(dir.path()).len(), 1);
}

fn bad_settings_are_explained(minio: &Minio) {
    let dir = tempdir().unwrap();
    let no_keys = [("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")];
    for (url, changes, message) in [
        ("s3://state/a", &no_keys[..], "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        ("s3://state/a", &no_keys[1..], "set both"),
        ("s3://state/a", &[("AWS_SESSION_TOKEN", "a\nb")], "AWS_SESSION_TOKEN holds a line break"),
        ("s3://state/a", &[("AWS_REGION", "eu west")], "not a region"),
        ("s3://state/a", &[("AWS_ENDPOINT_URL", "127.0.0.1")], "AWS_ENDPOINT_URL must have the form"),
        ("s3://state/a", &[("AWS_ENDPOINT_URL", &format!("http://me:{SECRET}@127.0.0.1"))], "with no password"),
        ("state/a", &[], "s3://bucket/prefix"),
        ("s3:///a", &[], "s3://bucket/prefix"),
        ("s3://state/a/../b", &[], "s3://bucket/prefix"),
    ] {
        let error = minio.remote_with(url, changes).unwrap_err().to_string();
        assert!(error.contains(message) && !error.contains(SECRET), "{error}");
    }
    for (url, changes, message) in [
        ("s3://missing/a", &[][..], "NoSuchBucket"),
        ("s3://state/a", &[("AWS_SECRET_ACCESS_KEY", "wrong")], "SignatureDoesNotMatch"),
    ] {
        let remote = minio.remote_with(url, changes).unwrap();
        let error = StateFolder::open(dir.path(), "flights", "run", Some(remote)).unwrap_err();
        assert!(matches!(error, StateError::Remote { .. }) && error.to_string().contains(message), "{error}");
    }
    assert!(entries(dir.path()).is_empty());
}

fn an_outage_is_not_damage(minio: &mut Minio) {
    let dir = tempdir().unwrap();
    let state = open_with(minio, "outage", dir.path());
    let mut database = state.load(None).unwrap();
    let first = advance(&mut database, 1);
    minio.stop();

    let error = database.checkpoint(2, b"").unwrap_err();
    assert!(matches!(error, StateError::Remote { .. }) && error.to_string().contains("refused"), "{error}");
    assert_eq!(open(dir.path()).checkpoints().unwrap(), slice::from_ref(&first));
    fs::remove_file(&blobs(&state, &first)[0]).unwrap();
    assert!(matches!(state.load(Some(&first)), Err(StateError::Remote { .. })));
}
