//! How two processes prove the shared secret to each other, and check that they run the same job.
//!
//! Each side sends a random nonce. Then each sends a hello with a keyed hash over its side, both nonces and the hello,
//! the caller first. So a stranger learns nothing that it could use or test a guess against, and nothing can be
//! replayed. The traffic that follows is neither encrypted nor signed.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::{SECRET, Topology};
use crate::base::error::{Error, Result};

const MAGIC: &[u8; 16] = b"corrflow peer 1\n";
const TIMEOUT: Duration = Duration::from_secs(5);
const ACCEPTED: u8 = 1;
/// Four numbers and two hashes.
const HELLO_BYTES: usize = 16 + 64;

/// What a connection is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Link {
    Data = 0,
    Heartbeat = 1,
}

/// Why there is no connection.
pub(super) enum HandshakeError {
    /// The connection broke, or the other side is no peer. Another attempt may succeed.
    Stray,
    /// The other side is a peer that this process can never work with.
    Mismatch(Error),
}

impl From<io::Error> for HandshakeError {
    fn from(_: io::Error) -> Self {
        Self::Stray
    }
}

#[derive(Clone)]
pub(super) struct Credentials {
    topology: Topology,
    key: [u8; 32],
    build: blake3::Hash,
    job: blake3::Hash,
}

impl Credentials {
    pub fn new(topology: &Topology, job: &str, secret: &[u8]) -> Result<Self> {
        let program = std::env::current_exe().and_then(std::fs::File::open);
        let build = program.and_then(|program| Ok(blake3::Hasher::new().update_reader(program)?.finalize()));
        let build =
            build.map_err(|cause| Error::Failed(format!("cannot read this program to compare builds: {cause}")))?;
        let key = blake3::derive_key("corrflow cluster handshake 1", secret);
        Ok(Self { topology: topology.clone(), key, build, job: blake3::hash(job.as_bytes()) })
    }

    pub fn call(&self, mut stream: &TcpStream, peer: usize, link: Link) -> Result<(), HandshakeError> {
        let nonces = exchange_nonces(stream, true)?;
        stream.write_all(&self.signed_hello(b"call", &nonces, link))?;
        if read::<1>(stream)? != [ACCEPTED] {
            let address = &self.topology.peers[peer];
            let message = format!("process {peer} at {address} has another secret; give all the same {SECRET}");
            return Err(HandshakeError::Mismatch(Error::Usage(message)));
        }
        let (answered, _) = self.compare(&self.read_hello(stream, b"back", &nonces)?.ok_or(HandshakeError::Stray)?)?;
        if answered != peer {
            let message = format!("process {answered} is at the address of process {peer}; give all the same --peers");
            return Err(HandshakeError::Mismatch(Error::Usage(message)));
        }
        Ok(())
    }

    /// Gives the caller's number, and what the connection is for.
    pub fn answer(&self, mut stream: &TcpStream) -> Result<(usize, Link), HandshakeError> {
        let nonces = exchange_nonces(stream, false)?;
        let Some(hello) = self.read_hello(stream, b"call", &nonces)? else {
            stream.write_all(&[0])?;
            return Err(HandshakeError::Stray);
        };
        stream.write_all(&[&[ACCEPTED], &self.signed_hello(b"back", &nonces, Link::Data)[..]].concat())?;
        self.compare(&hello)
    }

    fn signature(&self, side: &[u8; 4], nonces: &[u8], hello: &[u8]) -> blake3::Hash {
        blake3::Hasher::new_keyed(&self.key).update(side).update(nonces).update(hello).finalize()
    }

    fn signed_hello(&self, side: &[u8; 4], nonces: &[u8], link: Link) -> Vec<u8> {
        let Topology { threads, process, peers } = &self.topology;
        let numbers = [*process, link as usize, *threads, peers.len()].map(|number| (number as u32).to_be_bytes());
        let hello = [numbers.as_flattened(), self.build.as_bytes(), self.job.as_bytes()].concat();
        [&hello[..], self.signature(side, nonces, &hello).as_bytes()].concat()
    }

    /// `None` if its signature is wrong. blake3's hashes compare in constant time.
    fn read_hello(&self, stream: &TcpStream, side: &[u8; 4], nonces: &[u8]) -> io::Result<Option<[u8; HELLO_BYTES]>> {
        let (hello, signature) = (read(stream)?, read::<32>(stream)?);
        Ok((self.signature(side, nonces, &hello) == signature).then_some(hello))
    }

    fn compare(&self, hello: &[u8; HELLO_BYTES]) -> Result<(usize, Link), HandshakeError> {
        let (words, _) = hello.as_chunks();
        let [process, link, threads, processes] = std::array::from_fn(|at| u32::from_be_bytes(words[at]) as usize);
        let difference = match () {
            () if hello[16..48] != *self.build.as_bytes() => "is another build of corrflow; give all the same program",
            () if hello[48..] != *self.job.as_bytes() => "has another pipeline or command; give all the same",
            () if threads != self.topology.threads => "has another number of workers; give all the same --workers",
            () if processes != self.topology.peers.len() => "has other peers; give all the same --peers",
            () if process == self.topology.process => "has this one's number; give each its own --process",
            () => return Ok((process, if link == Link::Data as usize { Link::Data } else { Link::Heartbeat })),
        };
        Err(HandshakeError::Mismatch(Error::Usage(format!("process {process} {difference}"))))
    }
}

/// Both nonces, the caller's first. The other side says nothing until the caller has shown that it is a corrflow.
fn exchange_nonces(mut stream: &TcpStream, is_caller: bool) -> Result<Vec<u8>, HandshakeError> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let mut mine = [0; 32];
    getrandom::fill(&mut mine)
        .map_err(|cause| HandshakeError::Mismatch(Error::Failed(format!("no random numbers: {cause}"))))?;
    let greeting = [&MAGIC[..], &mine].concat();
    if is_caller {
        stream.write_all(&greeting)?;
    }
    if read(stream)? != *MAGIC {
        return Err(HandshakeError::Stray);
    }
    let theirs = read::<32>(stream)?;
    if !is_caller {
        stream.write_all(&greeting)?;
    }
    Ok(if is_caller { [mine, theirs] } else { [theirs, mine] }.concat())
}

fn read<const N: usize>(mut stream: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
