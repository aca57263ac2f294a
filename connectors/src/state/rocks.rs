//! RocksDB's settings: for large values that are written once, soon deleted and read only at start-up.

use rocksdb::{BlockBasedOptions, Cache, DBCompressionType, LogLevel, Options, WriteOptions};

const MIB: usize = 1 << 20;

/// Memory is two write buffers and the cache, whatever the size of the state.
const WRITE_BUFFER_BYTES: usize = 16 * MIB;
const CACHE_BYTES: usize = 8 * MIB;

/// Files go to and from the remote in one piece, through memory.
const FILE_BYTES: u64 = 32 * MIB as u64;

pub fn options() -> Result<Options, rocksdb::Error> {
    // A working copy is thrown away when it is closed. This setting has no method of its own.
    let mut options = Options::default().get_options_from_string("avoid_flush_during_shutdown=true")?;
    options.set_write_buffer_size(WRITE_BUFFER_BYTES);
    options.set_max_write_buffer_number(2);
    options.set_target_file_size_base(FILE_BYTES);
    // This also keeps checkpoints readable by builds of RocksDB with any choice of codecs.
    options.set_compression_type(DBCompressionType::None);

    // Large values stay where they were first written while compaction sorts their keys, so they are seldom copied,
    // hashed or uploaded twice. Collecting the oldest files stops one lasting value from pinning a file of dead ones.
    options.set_enable_blob_files(true);
    options.set_min_blob_size(1024);
    options.set_blob_file_size(FILE_BYTES);
    options.set_enable_blob_gc(true);
    options.set_blob_gc_force_threshold(0.5);

    let mut table = BlockBasedOptions::default();
    table.set_block_size(64 << 10);
    table.set_block_cache(&Cache::new_lru_cache(CACHE_BYTES));
    table.set_cache_index_and_filter_blocks(true);
    options.set_block_based_table_factory(&table);
    options.set_max_open_files(128);
    options.set_max_file_opening_threads(1);

    // Each checkpoint copies RocksDB's manifest, and its log would otherwise grow for as long as the run.
    options.set_max_manifest_file_size(MIB);
    options.set_manifest_preallocation_size(0);
    options.set_log_level(LogLevel::Warn);
    options.set_max_log_file_size(MIB);
    options.set_keep_log_file_num(2);
    options.set_stats_dump_period_sec(0);
    Ok(options)
}

pub fn write_options() -> WriteOptions {
    let mut options = WriteOptions::default();
    options.disable_wal(true);
    options
}
