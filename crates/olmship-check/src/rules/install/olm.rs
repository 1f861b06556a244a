//! Rules about the CSV fields that OLM or opm parses more strictly than operator-sdk.

use olmship_base::diagnostic::did_you_mean;
use olmship_olm::bundle::{Bundle, Csv, SKIP_RANGE};
use olmship_olm::settings::InstallMode;
use olmship_olm::version::Range;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// OLM cannot parse `olm.skipRange`, so the range offers no upgrade and `opm validate` fails. A range consists of
    /// comparisons with major.minor.patch versions, joined by spaces and `||`. It cannot contain `v`, `^`, `~` or
    /// commas.
    pub INVALID_SKIP_RANGE: Error "install/invalid-skip-range", "write the range like `>=1.0.0 <1.4.0`";
    /// The CSV sets `spec.release`, and either is not named `<package>-v<version>-<release>` or has build metadata in
    /// its version. opm then rejects the catalog.
    pub INVALID_RELEASE: Error "install/invalid-release", "remove `spec.release`, or name the CSV `<package>-v<version>-<release>`";
    /// An install mode is not one of the four that OLM defines, or is listed twice.
    pub INVALID_INSTALL_MODE: Error "install/invalid-install-mode", "list each of OLM's install modes once";
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let range = csv.annotation(SKIP_RANGE);
    if let Some(Err(reason)) = range.as_str().filter(|text| !text.is_empty()).map(str::parse::<Range>) {
        report.add(&INVALID_SKIP_RANGE, range, format!("OLM cannot parse the range {range}: {reason}"));
    }
    check_release(bundle, csv, report);
    let modes = csv.spec().get("installModes");
    for (name, supported) in modes.items().map(|mode| (mode.get("type"), mode.get("supported"))) {
        match InstallMode::ALL.into_iter().find(|mode| mode.name() == name.text()) {
            Some(mode) => report.require(
                std::ptr::eq(csv.install_mode(mode).source(), supported.source()),
                &INVALID_INSTALL_MODE,
                name,
                || format!("{name} is listed twice"),
            ),
            None if supported.is_true() => {
                report
                    .add(&INVALID_INSTALL_MODE, name, format!("{name} is not an install mode"))
                    .help(did_you_mean(name.text(), InstallMode::ALL.map(InstallMode::name)));
            }
            None => {}
        }
    }
}

fn check_release(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let Some((release, version)) = csv.release().zip(csv.version()) else { return };
    let field = csv.spec().get("release");
    let wanted = format!("{}-v{version}-{release}", bundle.package());
    if !version.build.is_empty() {
        report.add(&INVALID_RELEASE, field, format!("opm takes no release beside the build metadata of {version}"));
    } else if csv.name() != wanted {
        report.add(&INVALID_RELEASE, field, format!("with a release, opm wants the CSV to be named `{wanted}`"));
    }
}
