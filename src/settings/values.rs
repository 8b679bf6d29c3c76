//! Reading single values, the same way for a flag and for a key in a file.

use std::ops::RangeInclusive;
use std::time::Duration;

pub fn whole_number(range: RangeInclusive<usize>) -> impl Fn(&str) -> Result<usize, String> + Clone {
    move |text| {
        let number = text.trim().parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("must be a whole number from {} to {}", range.start(), range.end()))
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(24 * 3600);
    let length = humantime::parse_duration(text.trim()).ok().filter(|length| allowed.contains(length));
    length.ok_or_else(|| "must be a duration from 1ms to 24h, such as 3s or 5m".into())
}

pub fn dollars(text: &str) -> Result<f64, String> {
    let amount = text.trim().parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
    amount.ok_or_else(|| "must be an amount of US dollars above 0, such as 2.50".into())
}

pub fn text(text: &str) -> Result<String, String> {
    if text.trim().is_empty() || text.contains('\0') {
        Err("must be text, and not empty".into())
    } else {
        Ok(text.into())
    }
}

pub fn switch(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err("must be true or false".into()),
    }
}
