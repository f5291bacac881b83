use std::time::Duration;

use tickline::IterationLog;
use tickline::clock::ScriptedClock;
use tickline::timer::{Error, Synchronized};

#[test]
fn times_include_the_wait_for_the_solver_and_leave_out_computing_the_values() -> Result<(), Error> {
    let (clock, queued_s) = (ScriptedClock::new(1e9), std::cell::Cell::new(0));
    let device = Synchronized::new(|| {
        clock.advance(Duration::from_secs(queued_s.take()));
        Ok(())
    });
    let mut log = IterationLog::with_backend(device).clock(clock.clone());
    for _ in 0..3 {
        clock.advance(Duration::from_secs(1));
        queued_s.set(2);
        log.record(|| {
            clock.advance(Duration::from_secs(50));
            queued_s.set(70);
            [("residual", 0.5)]
        })?;
    }
    assert_eq!(log.times_s(), [3.0, 6.0, 9.0]);
    Ok(())
}

#[test]
fn json_tells_a_missing_value_from_every_number() -> Result<(), Error> {
    let mut log = IterationLog::new().clock(ScriptedClock::new(1e9));
    log.record(|| [("recurrent", -1.0)])?;
    log.record(|| [("recurrent", f64::NAN), ("tr\"ue", f64::NEG_INFINITY)])?;
    log.record(Vec::<(String, f64)>::new)?;
    let values = r#"{"recurrent":[-1.0,"NaN",null],"tr\"ue":[null,"-inf",null]}"#;
    assert_eq!(log.to_json(), format!(r#"{{"schema":1,"times_s":[0.0,0.0,0.0],"values":{values}}}"#));
    assert_eq!((log.names().count(), log.values("absent")), (2, None));
    Ok(())
}
