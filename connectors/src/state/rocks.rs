//! RocksDB's settings. Its memory is two write buffers and one cache, whatever the size of the state.

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, DBCompactionStyle, DBCompressionType, LogLevel, Options,
    WriteOptions,
};

const MIB: usize = 1 << 20;

/// What the checkpoints' database takes, unless it is told to take less.
pub const USUAL_MEMORY: usize = 40 * MIB;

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
pub fn options(memory: usize) -> Result<Options, rocksdb::Error> {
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
pub fn spill_options(memory: usize) -> Result<Options, rocksdb::Error> {
    let (mut options, mut table) = common(memory / 4, memory / 2)?;
    options.create_if_missing(true);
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

pub fn write_options() -> WriteOptions {
    let mut options = WriteOptions::default();
    options.disable_wal(true);
    options
}
