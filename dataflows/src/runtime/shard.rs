//! Which worker owns a key.
//!
//! Keys belong to a fixed number of virtual shards, by the hash of Kafka's Java partitioner. Where a topic's partition
//! count divides [`SHARDS`], all keys of a shard are in one partition, so the worker that reads a partition can own its
//! keys.

/// Divisible by the usual partition counts: 1 to 6, 8, 10, 12, 16, 20, 24, 30, 32, 48, 60, 64, 120 and more.
pub const SHARDS: u32 = 960;

/// Kafka's `murmur2` without its sign bit. A record's partition is this modulo the partition count.
#[inline]
pub fn key_hash(key: &[u8]) -> u32 {
    const MULTIPLIER: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(MULTIPLIER);
        hash.wrapping_mul(MULTIPLIER) ^ (word ^ word >> 24).wrapping_mul(MULTIPLIER)
    });
    if !tail.is_empty() {
        hash = (hash ^ tail.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte))).wrapping_mul(MULTIPLIER);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(MULTIPLIER);
    (hash ^ hash >> 15) & 0x7fff_ffff
}

/// The shard of a key.
#[inline]
pub fn shard_of(key: &[u8]) -> u16 {
    (key_hash(key) % SHARDS) as u16
}

/// The worker of each shard, for one run. Nothing stored depends on it.
#[derive(Clone, Debug)]
pub struct Placement(std::sync::Arc<[u32]>);

impl Placement {
    /// Spreads the shards evenly.
    pub fn even(workers: usize) -> Self {
        Self::beside_partitions(SHARDS, workers)
    }

    /// Puts each shard on the worker that reads its partition, where worker `p % workers` reads partition `p`.
    pub fn beside_partitions(partitions: u32, workers: usize) -> Self {
        Self((0..SHARDS).map(|shard| shard % partitions % workers as u32).collect())
    }

    /// The worker that owns `shard`.
    #[inline]
    pub fn worker(&self, shard: u16) -> usize {
        self.0[usize::from(shard)] as usize
    }

    /// The worker that owns `key`.
    pub fn owner(&self, key: &[u8]) -> usize {
        self.worker(shard_of(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_that_of_kafkas_java_client() {
        let known = [
            ("21", -973_932_308),
            ("foobar", -790_332_482),
            ("abc", 479_470_107),
            ("a-little-bit-long-string", -985_981_536_i32),
        ];
        for (key, signed) in known {
            assert_eq!(key_hash(key.as_bytes()), signed as u32 & 0x7fff_ffff, "{key}");
        }
    }

    #[test]
    fn a_key_is_owned_by_the_reader_of_its_partition() {
        let placement = Placement::beside_partitions(12, 5);
        for key in (0..500).map(|n| format!("c-{n}")) {
            assert_eq!(placement.owner(key.as_bytes()), key_hash(key.as_bytes()) as usize % 12 % 5);
        }
    }
}
