//! As much HTTP as the console needs: one GET on each connection, with a bound on everything that a client can take up.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::base::error::Result;
use crate::base::threads::spawn;

const MOST_CONNECTIONS: usize = 64;
const MOST_HEAD_BYTES: usize = 16 << 10;
const MOST_HEADERS: usize = 100;
const MOST_FETCHED_BYTES: u64 = 256 << 20;
/// For the whole of a request, and for the whole of a response.
const READ_WITHIN: Duration = Duration::from_secs(5);
const WRITE_WITHIN: Duration = Duration::from_secs(15);
/// For the whole of another console's answer.
const FETCH_WITHIN: Duration = Duration::from_secs(10);

/// The page may use nothing but its own files, and can turn no text into markup or code.
const HEADERS: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    X-Content-Type-Options: nosniff\r\n\
    Referrer-Policy: no-referrer\r\n\
    Cache-Control: no-store\r\n\
    Connection: close\r\n";

/// A header that is missing is empty.
pub(super) struct Request {
    pub method: String,
    pub target: String,
    pub host: String,
    pub authorization: String,
}

pub(super) struct Response {
    pub status: u16,
    pub media_type: &'static str,
    pub body: Cow<'static, str>,
}

impl Response {
    pub fn text(status: u16, line: impl std::fmt::Display) -> Self {
        Self { status, media_type: "text/plain", body: format!("{line}\n").into() }
    }

    fn head(&self) -> String {
        let (reason, more) = match self.status {
            200 => ("OK", ""),
            400 => ("Bad Request", ""),
            401 => ("Unauthorized", "WWW-Authenticate: Bearer\r\n"),
            403 => ("Forbidden", ""),
            404 => ("Not Found", ""),
            405 => ("Method Not Allowed", "Allow: GET, HEAD\r\n"),
            431 => ("Request Header Fields Too Large", ""),
            503 => ("Service Unavailable", ""),
            _ => ("Internal Server Error", ""),
        };
        format!(
            "HTTP/1.1 {} {reason}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\n{more}{HEADERS}\r\n",
            self.status,
            self.media_type,
            self.body.len()
        )
    }
}

/// Answers on threads of its own. A connection beyond the limit is closed at once.
pub(super) fn serve(
    listener: TcpListener,
    answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> Result<()> {
    let answer = Arc::new(answer);
    let accept = move || {
        loop {
            match listener.accept() {
                // Each connection holds one reference.
                Ok((stream, _)) if Arc::strong_count(&answer) <= MOST_CONNECTIONS => {
                    let answer = Arc::clone(&answer);
                    let _ = spawn("console", move || converse(&stream, &*answer));
                }
                Ok(_) => {}
                // Out of file descriptors, most likely.
                Err(_) => thread::sleep(Duration::from_millis(100)),
            }
        }
    };
    spawn("console", accept).map(drop)
}

fn converse(stream: &TcpStream, answer: &impl Fn(&Request) -> Response) -> io::Result<()> {
    let (response, has_body) = match read_request(&mut Timed::new(stream, READ_WITHIN))? {
        Ok(request) if matches!(request.method.as_str(), "GET" | "HEAD") => (answer(&request), request.method == "GET"),
        Ok(_) => (Response::text(405, "the console can only be read"), true),
        Err(refusal) => (refusal, true),
    };
    let mut timed = Timed::new(stream, WRITE_WITHIN);
    stream.set_nodelay(true)?;
    timed.write_all(response.head().as_bytes())?;
    timed.write_all(if has_body { response.body.as_bytes() } else { &[] })?;
    // To close with input unread would reset the connection, and the client might lose the answer.
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut Timed::new(stream, Duration::from_secs(1)).take(1 << 20), &mut io::sink()).map(drop)
}

fn read_request(stream: &mut impl Read) -> io::Result<Result<Request, Response>> {
    let (mut head, mut length) = (vec![0; MOST_HEAD_BYTES], 0);
    loop {
        match stream.read(&mut head[length..])? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            more => length += more,
        }
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        let refusal = match parsed.parse(&head[..length]) {
            Ok(httparse::Status::Complete(_)) => {
                let header = |name: &str| {
                    let found = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
                    found.map(|header| String::from_utf8_lossy(header.value).into_owned()).unwrap_or_default()
                };
                let [method, target] = [parsed.method, parsed.path].map(|it| it.unwrap_or_default().to_owned());
                let [host, authorization] = ["host", "authorization"].map(header);
                return Ok(Ok(Request { method, target, host, authorization }));
            }
            Ok(httparse::Status::Partial) if length < MOST_HEAD_BYTES => continue,
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                Response::text(431, "the request is too large")
            }
            Err(cause) => Response::text(400, format_args!("this is not HTTP/1.1: {cause}")),
        };
        return Ok(Err(refusal));
    }
}

/// Asks another console, and gives the status and the body.
pub(super) fn fetch(address: SocketAddr, path: &str, token: Option<&str>) -> io::Result<(u16, Vec<u8>)> {
    let stream = TcpStream::connect_timeout(&address, READ_WITHIN)?;
    let authorization = token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
    let (mut timed, mut bytes) = (Timed::new(&stream, FETCH_WITHIN), Vec::new());
    timed.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n{authorization}\r\n").as_bytes())?;
    timed.take(MOST_FETCHED_BYTES).read_to_end(&mut bytes)?;
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut parsed = httparse::Response::new(&mut headers);
    match (parsed.parse(&bytes), parsed.code) {
        (Ok(httparse::Status::Complete(start)), Some(status)) => Ok((status, bytes[start..].to_vec())),
        _ => Err(io::Error::new(ErrorKind::InvalidData, "its answer is not HTTP")),
    }
}

/// A stream with one deadline for all that is done with it, which a trickle cannot put off.
struct Timed<'a> {
    stream: &'a TcpStream,
    deadline: Instant,
}

impl<'a> Timed<'a> {
    fn new(stream: &'a TcpStream, within: Duration) -> Self {
        Self { stream, deadline: Instant::now() + within }
    }

    fn left(&self) -> io::Result<Duration> {
        self.deadline.checked_duration_since(Instant::now()).ok_or_else(|| ErrorKind::TimedOut.into())
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(self.left()?))?;
        self.stream.read(buffer)
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(self.left()?))?;
        self.stream.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
