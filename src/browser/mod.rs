//! Driving the app in headless Chromium.
