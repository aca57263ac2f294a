//! Headless Chromium, through WebDriver.

use std::os::unix::fs::MetadataExt;

use base64::Engine;
use corrflow_test_tools::has;
use serde_json::{Value, json};

use crate::support::web::exchange;
use crate::support::{Running, Scratch, eventually};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --no-proxy-server --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars --window-size=1320,1000";
/// A name that is not loopback to the browser or to the console, though the browser reaches 127.0.0.1 by it.
pub const ELSEWHERE: &str = "console.test";
const STARTED: &str = "started successfully on port ";

pub struct Browser {
    address: String,
    session: String,
    _driver: Running,
    _profile: Scratch,
}

impl Browser {
    /// `None` if there is none to be had.
    pub fn start() -> Option<Self> {
        let profile = has("chromedriver").then(Scratch::new)?;
        let _driver = profile.start("exec chromedriver --port=0 >&2").until_it_says(STARTED);
        let address =
            format!("127.0.0.1:{}", _driver.stderr().split(STARTED).nth(1).unwrap().split('.').next().unwrap());
        let mut flags: Vec<_> = FLAGS.split_whitespace().map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path("profile").display()));
        flags.push(format!("--host-resolver-rules=MAP {ELSEWHERE} 127.0.0.1"));
        // Chromium does not start as root with its sandbox.
        flags.extend((profile.path("").metadata().unwrap().uid() == 0).then(|| "--no-sandbox".to_owned()));
        let mut browser = Self { address, session: String::new(), _driver, _profile: profile };
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = browser.command("POST", "", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        Some(browser)
    }

    fn send(&self, method: &str, path: &str, body: Value) -> Result<Value, String> {
        let (Self { address, session, .. }, body) =
            (self, if body.is_null() { String::new() } else { body.to_string() });
        let head =
            format!("{method} /session{session}{path} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {}", body.len());
        let answer = exchange(address, &format!("{head}\r\n\r\n{body}"));
        let value = serde_json::from_str::<Value>(&answer.body).ok().filter(|_| answer.status == 200);
        value.map(|mut it| it["value"].take()).ok_or(answer.body)
    }

    #[track_caller]
    fn command(&self, method: &str, path: &str, body: Value) -> Value {
        self.send(method, path, body).unwrap()
    }

    pub fn visit(&self, address: &str) {
        self.open(&format!("{address}/"));
    }

    /// An address with its path.
    pub fn open(&self, place: &str) {
        self.command("POST", "/url", json!({ "url": format!("http://{place}") }));
    }

    pub fn address(&self) -> String {
        self.command("GET", "/url", Value::Null).as_str().unwrap().to_owned()
    }

    pub fn back(&self) {
        self.command("POST", "/back", json!({}));
    }

    pub fn reload(&self) {
        self.command("POST", "/refresh", json!({}));
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Value {
        self.command("POST", "/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// A window cannot be made so narrow.
    pub fn resize_to_phone(&self) {
        let screen = json!({ "width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": true });
        self.command(
            "POST",
            "/goog/cdp/execute",
            json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen }),
        );
    }

    /// The texts in a part of the page that reach past the screen's edge, are cut off or are tiny.
    pub fn illegible(&self, selector: &str) -> Vec<String> {
        let script = format!(
            "return [...document.querySelectorAll('{selector} *')].filter(it => {{
                const hasText = [...it.childNodes].some(node => node.nodeValue?.trim());
                const box = it.getBoundingClientRect();
                if (!hasText || box.width === 0) return false;
                const isCut = it.matches('td') && it.scrollWidth > it.clientWidth;
                return box.left < 0 || box.right > screen.width || box.height < 11 || isCut;
            }}).map(it => it.textContent)"
        );
        serde_json::from_value(self.run(&script)).unwrap()
    }

    /// Holds the mouse button down on an element, until [`Browser::release`].
    pub fn press(&self, selector: &str) {
        let element =
            self.run(&format!("const it = document.querySelector('{selector}'); it.scrollIntoView(); return it"));
        self.point(json!([{ "type": "pointerMove", "origin": element, "x": 0, "y": 0 }, { "type": "pointerDown", "button": 0 }]));
    }

    pub fn release(&self) {
        self.point(json!([{ "type": "pointerUp", "button": 0 }]));
    }

    fn point(&self, actions: Value) {
        self.command(
            "POST",
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": actions }] }),
        );
    }

    /// The rendered text of each visible element that the selector matches, with single spaces.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].filter(it => it.checkVisibility())
            .map(it => (it.innerText ?? it.textContent).trim().replace(/\\s+/g, ' '))";
        let texts = self.command("POST", "/execute/sync", json!({ "script": script, "args": [selector] }));
        serde_json::from_value(texts).unwrap()
    }

    #[track_caller]
    pub fn sees(&self, selector: &str, words: &str) {
        eventually(&format!("{words:?} in {selector}"), || self.texts(selector).iter().any(|it| it.contains(words)));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({ "text": text }));
    }

    /// A refresh may replace the element between finding it and acting on it.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        eventually(selector, || {
            let found = self.send("POST", "/element", json!({ "using": "css selector", "value": selector })).ok();
            let id = found.as_ref().and_then(|found| found.as_object()?.values().next()?.as_str());
            id.is_some_and(|id| self.send("POST", &format!("/element/{id}/{action}"), body.clone()).is_ok())
        });
    }

    /// What the page has logged since the last call, such as exceptions and breaches of its security policy.
    pub fn logged_errors(&self) -> Value {
        self.command("POST", "/se/log", json!({ "type": "browser" }))
    }

    /// Leaves `NAME.png` in the target's `tmp` folder, for a person to look at.
    pub fn screenshot(&self, name: &str) {
        let image = self.command("GET", "/screenshot", Value::Null);
        let image = base64::prelude::BASE64_STANDARD.decode(image.as_str().unwrap()).unwrap();
        std::fs::write(format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR")), image).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.send("DELETE", "", Value::Null);
    }
}
