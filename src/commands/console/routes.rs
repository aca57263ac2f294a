//! The console's routes: the page's files, the health checks, the metrics and the JSON API.

use serde::Serialize;

use super::access::Access;
use super::archive::Archive;
use super::http::{Request, Response};
use super::parameters::Parameters;
use super::query::Query;
use super::series::Series;
use super::{DataSource, correlations, history, metrics, overview, unready};
use crate::base::error::{Error, Result};
use crate::run::health::StatusReport;

pub(super) const STATUS: &str = "/api/v1/status";
const CORRELATIONS: &str = "/api/v1/correlations";

const FILES: [(&str, &str, &str); 16] = [
    ("/", "text/html", include_str!("page/index.html")),
    ("/console.css", "text/css", include_str!("page/console.css")),
    ("/correlations.css", "text/css", include_str!("page/correlations.css")),
    ("/rules.css", "text/css", include_str!("page/rules.css")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/app.js", "text/javascript", include_str!("page/app.js")),
    ("/correlation.js", "text/javascript", include_str!("page/correlation.js")),
    ("/dom.js", "text/javascript", include_str!("page/dom.js")),
    ("/feed.js", "text/javascript", include_str!("page/feed.js")),
    ("/filters.js", "text/javascript", include_str!("page/filters.js")),
    ("/list.js", "text/javascript", include_str!("page/list.js")),
    ("/overview.js", "text/javascript", include_str!("page/overview.js")),
    ("/place.js", "text/javascript", include_str!("page/place.js")),
    ("/rule.js", "text/javascript", include_str!("page/rule.js")),
    ("/scopes.js", "text/javascript", include_str!("page/scopes.js")),
    ("/timeline.js", "text/javascript", include_str!("page/timeline.js")),
];

pub(super) fn answer(request: &Request, access: &Access, data: &DataSource) -> Response {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let file = FILES.into_iter().find(|(name, ..)| *name == path);
    if let Some(refusal) = access.refusal(request, file.is_some() || matches!(path, "/healthz" | "/readyz")) {
        return refusal;
    } else if let Some((_, media_type, body)) = file {
        return Response { status: 200, media_type, body: body.into() };
    } else if path == "/healthz" {
        return Response::text(200, "ok");
    }
    let outcome = match (path, data.report()) {
        ("/readyz", report) => Ok(match report.ok().flatten().as_ref().map_or(Some("starting"), unready) {
            None => Response::text(200, "ready"),
            Some(why) => Response::text(503, why),
        }),
        (_, Ok(Some(report))) => answer_from(&report, data, path, query),
        (_, Ok(None)) => Ok(Response::text(503, "the run is starting; ask again in a moment")),
        (_, Err(error)) => Err(Error::failed(error)),
    };
    outcome.unwrap_or_else(|error| Response::text(if matches!(error, Error::Usage(_)) { 400 } else { 500 }, error))
}

/// Answers the paths that need the status report.
fn answer_from(report: &StatusReport, data: &DataSource, path: &str, query: &str) -> Result<Response> {
    let missing = |what: &str| Ok(Response::text(404, what));
    let given = Parameters::parse(query);
    match path {
        STATUS => return json(report),
        "/api/v1/overview" => return json(&overview::overview(report, &given)?),
        "/api/v1/choices" => return json(&overview::choices(report)),
        "/metrics" => {
            let body = metrics::render(report, &Series::all(&report.scopes, &given)?).into();
            return Ok(Response { status: 200, media_type: metrics::MEDIA_TYPE, body });
        }
        _ => {}
    }
    let position = |name: &str| report.scopes.iter().position(|scope| scope.name == name);
    let archive = Archive::new(report, data);
    match path.strip_prefix(CORRELATIONS).map(|rest| rest.split('/').collect::<Vec<_>>()).as_deref() {
        Some([""]) => {
            let query = Query::new(&given)?;
            let scopes = match query.scope.as_deref().map(position) {
                None => 0..report.scopes.len(),
                Some(Some(scope)) => scope..scope + 1,
                Some(None) => return missing("the pipeline has no such scope"),
            };
            json(&correlations::list(&archive, scopes, &query)?)
        }
        Some(["", scope, id]) => match position(scope).map(|it| history::of(&archive, it, id)).transpose()?.flatten() {
            Some(history) => json(&history),
            None => missing("no such correlation is among the versions that the console can search"),
        },
        _ => missing("there is no such page"),
    }
}

fn json(value: &impl Serialize) -> Result<Response> {
    let body = serde_json::to_string(value).map_err(Error::failed)?.into();
    Ok(Response { status: 200, media_type: "application/json", body })
}
