//! A plot of checks against their targets, in SVG.
//!
//! Each bar starts at its target, and runs right by as many times as that is beaten or left by as many as it is missed.

use crate::report::{Check, Target};

const WIDTH: f64 = 960.0;
const ROW: f64 = 22.0;
const TOP: f64 = 34.0;
const LABELS_END: f64 = 440.0;
const TARGET_X: f64 = 620.0;
const FIGURES_X: f64 = 800.0;
/// The width of a factor of two, and how many fit on each side.
const DOUBLING: f64 = 56.0;
const DOUBLINGS: i32 = 3;

/// The whole picture.
pub fn svg(checks: &[Check]) -> String {
    let bottom = TOP + ROW * checks.len() as f64;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="sans-serif" font-size="13">"#,
            bottom + ROW,
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
    ];
    for doublings in -DOUBLINGS..=DOUBLINGS {
        let (x, times) = (TARGET_X + DOUBLING * f64::from(doublings), 1 << doublings.abs());
        let (colour, name) = match doublings {
            ..0 => ("#ddd", format!("÷{times}")),
            0 => ("black", "target".to_owned()),
            1.. => ("#ddd", format!("×{times}")),
        };
        lines.push(format!(r#"<path d="M{x} {TOP}V{bottom}" stroke="{colour}"/>"#));
        lines.push(format!(r#"<text x="{x}" y="{}" text-anchor="middle">{name}</text>"#, TOP - 8.0));
    }
    lines.extend(checks.iter().zip(0..).map(|(check, number)| row(check, TOP + ROW * (f64::from(number) + 0.5))));
    lines.join("\n") + "\n</svg>\n"
}

fn row(Check { label, measured, target, met }: &Check, y: f64) -> String {
    let label = label.replace('&', "&amp;").replace('<', "&lt;");
    let [least, median, most] = [measured.least, measured.median, measured.most].map(|it| place(it, *target));
    let (colour, baseline) = (if *met { "#2a7ab0" } else { "#d1600a" }, y + 4.0);
    [
        format!(r#"<text x="{LABELS_END}" y="{baseline}" text-anchor="end">{label}</text>"#),
        format!(r#"<path d="M{TARGET_X} {y}H{median:.1}" stroke="{colour}" stroke-width="14"/>"#),
        format!(r#"<path d="M{least:.1} {y}H{most:.1}" stroke="black"/>"#),
        format!(r#"<text x="{FIGURES_X}" y="{baseline}">{:.2} ({target})</text>"#, measured.median),
    ]
    .concat()
}

fn place(figure: f64, target: Target) -> f64 {
    let margin = match target {
        Target::AtLeast(bound) => figure.max(0.0) / bound,
        Target::AtMost(bound) => bound / figure.max(0.0),
    };
    TARGET_X + DOUBLING * margin.log2().clamp(-f64::from(DOUBLINGS), f64::from(DOUBLINGS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn better_is_to_the_right_whichever_way_the_target_points() {
        assert_eq!(place(8.0, Target::AtLeast(4.0)), TARGET_X + DOUBLING);
        assert_eq!(place(8.0, Target::AtMost(4.0)), TARGET_X - DOUBLING);
        assert_eq!(place(-1.0, Target::AtMost(4.0)), TARGET_X + DOUBLING * f64::from(DOUBLINGS));
    }
}
