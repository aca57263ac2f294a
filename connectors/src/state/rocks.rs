//! RocksDB as the key-value store, and its settings. It takes two write buffers and one cache, whatever the state's
//! size.

use std::path::{Path, PathBuf};

use rocksdb::checkpoint::Checkpoint;
use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, DB, DBCompactionStyle, DBCompressionType, IteratorMode, LogLevel,
    Options, ReadOptions, WriteBatch, WriteOptions,
};

use super::error::WithContext;
use super::{KeyValue, KeyValueStore, StateError, USUAL_MEMORY, Workload};

const MIB: usize = 1 << 20;

struct Rocks {
    db: DB,
    path: PathBuf,
    write_options: WriteOptions,
}

pub fn open(path: &Path, workload: Workload, memory: usize) -> Result<Box<dyn KeyValueStore>, StateError> {
    let options = if matches!(workload, Workload::Spill) { spill_options(memory) } else { checkpoint_options(memory) };
    let (mut options, mut write_options) = (options.context("configure", path)?, WriteOptions::default());
    options.create_if_missing(!matches!(workload, Workload::RestoredCheckpoints));
    write_options.disable_wal(true);
    match DB::open(&options, path) {
        Err(cause) if cause.kind() == rocksdb::ErrorKind::Corruption => Err(StateError::Corrupt(cause.into_string())),
        db => Ok(Box::new(Rocks { db: db.context("open", path)?, path: path.to_owned(), write_options })),
    }
}

impl KeyValueStore for Rocks {
    fn put(&self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        self.db.put_opt(key, value, &self.write_options).context("write to", &self.path)
    }

    fn put_all(&self, pairs: &[(Vec<u8>, Vec<u8>)]) -> Result<(), StateError> {
        let mut batch = WriteBatch::default();
        pairs.iter().for_each(|(key, value)| batch.put(key, value));
        self.db.write_opt(batch, &self.write_options).context("write to", &self.path)
    }

    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StateError> {
        self.db.get(key).context("read", &self.path)
    }

    fn delete(&self, key: &[u8]) -> Result<(), StateError> {
        self.db.delete_opt(key, &self.write_options).context("write to", &self.path)
    }

    fn scan(&self, from: &[u8], to: &[u8], visit: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), StateError> {
        let mut options = ReadOptions::default();
        options.set_iterate_upper_bound(to);
        let mut cursor = self.db.raw_iterator_opt(options);
        cursor.seek(from);
        while let Some((key, value)) = cursor.item() {
            visit(key, value);
            cursor.next();
        }
        cursor.status().context("read", &self.path)
    }

    fn clear(&self, from: &[u8], to: &[u8]) -> Result<(), StateError> {
        let mut batch = WriteBatch::default();
        batch.delete_range(from, to);
        self.db.write_opt(batch, &self.write_options).context("write to", &self.path)?;
        self.db.delete_file_in_range(from, to).context("write to", &self.path)
    }

    fn delete_prefix(&self, prefix: &[u8]) -> Result<(), StateError> {
        let end = match prefix.iter().rposition(|&byte| byte != u8::MAX) {
            Some(last) => [&prefix[..last], &[prefix[last] + 1]].concat(),
            // No key lies beyond such a prefix, so the range ends just after the last one that there is.
            None => match self.db.iterator(IteratorMode::End).next().transpose().context("read", &self.path)? {
                Some((last, _)) if last.starts_with(prefix) => [&last[..], &[0]].concat(),
                _ => return Ok(()),
            },
        };
        let mut batch = WriteBatch::default();
        batch.delete_range(prefix, &end);
        self.db.write_opt(batch, &self.write_options).context("write to", &self.path)
    }

    fn iter(&self) -> Box<dyn Iterator<Item = Result<KeyValue, StateError>> + '_> {
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        Box::new(self.db.iterator_opt(IteratorMode::Start, options).map(|pair| pair.context("read", &self.path)))
    }

    fn checkpoint(&self, folder: &Path) -> Result<(), StateError> {
        Checkpoint::new(&self.db).and_then(|it| it.create_checkpoint(folder)).context("checkpoint", &self.path)
    }
}

impl<T> WithContext<T> for Result<T, rocksdb::Error> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, StateError> {
        self.map_err(|cause| StateError::Database { action, path: path.to_owned(), cause: cause.into_string() })
    }
}

fn common(write_buffer_bytes: usize, cache_bytes: usize) -> Result<(Options, BlockBasedOptions), rocksdb::Error> {
    // A database is thrown away when it is closed. This setting has no method of its own.
    let mut options = Options::default().get_options_from_string("avoid_flush_during_shutdown=true")?;
    options.set_write_buffer_size(write_buffer_bytes);
    options.set_max_write_buffer_number(2);
    // This also keeps checkpoints readable by builds of RocksDB with any choice of codecs.
    options.set_compression_type(DBCompressionType::None);
    options.set_max_open_files(128);
    options.set_max_file_opening_threads(1);

    // Each checkpoint copies RocksDB's manifest, and its log would otherwise grow for as long as the run.
    options.set_max_manifest_file_size(MIB);
    options.set_manifest_preallocation_size(0);
    options.set_log_level(LogLevel::Warn);
    options.set_max_log_file_size(MIB);
    options.set_keep_log_file_num(2);
    options.set_stats_dump_period_sec(0);

    let mut table = BlockBasedOptions::default();
    table.set_block_cache(&Cache::new_lru_cache(cache_bytes));
    table.set_cache_index_and_filter_blocks(true);
    Ok((options, table))
}

/// For checkpoints: large values that are written once, soon deleted and read only at start-up.
fn checkpoint_options(memory: usize) -> Result<Options, rocksdb::Error> {
    let fifth = memory.min(USUAL_MEMORY) / 5;
    let (mut options, mut table) = common(2 * fifth, fifth)?;
    // Files go to and from the remote in one piece, through memory.
    let file_bytes = 4 * fifth as u64;
    options.set_target_file_size_base(file_bytes);

    // Large values stay where they were first written while compaction sorts their keys, so they are seldom copied,
    // hashed or uploaded twice. Collecting the oldest files stops one lasting value from pinning a file of dead ones.
    options.set_enable_blob_files(true);
    options.set_min_blob_size(1024);
    options.set_blob_file_size(file_bytes);
    options.set_enable_blob_gc(true);
    options.set_blob_gc_force_threshold(0.5);

    table.set_block_size(64 << 10);
    options.set_block_based_table_factory(&table);
    Ok(options)
}

/// For spilled state: batches in key order, and reads of single keys or short ranges.
fn spill_options(memory: usize) -> Result<Options, rocksdb::Error> {
    let (mut options, mut table) = common(memory / 4, memory / 2)?;
    // With write buffers as small as these, levels would rewrite each byte dozens of times.
    options.set_compaction_style(DBCompactionStyle::Universal);
    options.set_level_zero_file_num_compaction_trigger(8);
    options.set_target_file_size_base(256 * MIB as u64);
    options.set_compaction_readahead_size(256 << 10);

    // In parts, so that the cache need not hold a whole file's filter or index.
    table.set_block_size(8 << 10);
    table.set_bloom_filter(10.0, false);
    table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    table.set_partition_filters(true);
    table.set_pin_top_level_index_and_filter(true);
    options.set_block_based_table_factory(&table);
    Ok(options)
}
