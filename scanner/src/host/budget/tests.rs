use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use super::*;
use crate::host::Cancellation;
use crate::{ErrorKind, Result};

const MIB: usize = 1 << 20;

/// Of 128 MiB. A wait for a paused scanner would outlast the test.
fn budget() -> Arc<Budget> {
    Arc::new(Budget::new(128 << 20, Duration::from_secs(3600), Arc::default()))
}

fn account(budget: &Arc<Budget>) -> Arc<Account> {
    Account::new(budget, &Cancellation::default(), &Arc::default())
}

/// One call that leaves `mib` reserved.
fn hold(account: &Arc<Account>, mib: usize) -> Result<Reservation> {
    let _call = account.working();
    let mut memory = account.reservation();
    memory.grow_to(mib * MIB).map(|()| memory)
}

fn refusal(account: &Arc<Account>, mib: usize) -> Option<ErrorKind> {
    hold(account, mib).err().map(|error| error.kind())
}

#[test]
fn beside_paused_scanners_a_new_range_is_refused_and_a_small_or_begun_one_is_not() {
    let budget = budget();
    let [paused, other] = [(); 2].map(|()| account(&budget));
    let _held = hold(&paused, 96).unwrap();
    assert_eq!(refusal(&other, 2), Some(ErrorKind::Unavailable));
    assert_eq!(refusal(&other, 1), None);
    other.set_begun(true);
    assert_eq!(refusal(&other, 32), None);
    assert_eq!(refusal(&other, 33), Some(ErrorKind::LimitExceeded));
}

#[test]
fn a_range_alone_may_have_the_whole_limit_and_half_of_it_to_spare() {
    let alone = account(&budget());
    assert_eq!(refusal(&alone, 128), None);
    assert_eq!(refusal(&alone, 129), Some(ErrorKind::LimitExceeded));
    let mut spare = alone.reservation();
    assert!(spare.try_grow_to(64 * MIB) && !spare.try_grow_to(64 * MIB + 1));
}

#[test]
fn read_ahead_is_taken_back_before_a_decoder_and_only_as_needed() {
    let budget = budget();
    let [paused, other] = [(); 2].map(|()| account(&budget));
    let mut places = [Cost::Decoder, Cost::ReadAhead].map(|cost| Shelved::new(&paused, cost));
    let mut left_after = |mib| {
        for place in &mut places {
            place.put(Box::new(hold(&paused, 40).unwrap()));
        }
        assert_eq!(refusal(&other, mib), None);
        places.each_mut().map(|place| place.take().is_some())
    };
    assert_eq!([16, 17, 57].map(&mut left_after), [[true, true], [true, false], [false, false]]);
}

#[test]
fn scanners_that_grow_while_they_hold_memory_all_finish() {
    let budget = budget();
    let (used, peak) = (Arc::new(AtomicI64::new(0)), Arc::new(AtomicI64::new(0)));
    let (seen, highest) = (used.clone(), peak.clone());
    let observer = move |change| highest.fetch_max(seen.fetch_add(change, Relaxed) + change, Relaxed) >= 0;
    budget.observer.replace(Some(Box::new(observer))).unwrap();
    let scan = || {
        let account = account(&budget);
        account.set_own_thread();
        for _ in 0..10 {
            let _call = account.working();
            let mut held = account.reservation();
            for mib in 2..=30 {
                held.grow_to(mib * MIB).unwrap();
                std::thread::yield_now();
            }
        }
    };
    std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(scan))));
    assert_eq!(used.load(Relaxed), 0);
    assert!(peak.load(Relaxed) <= 128 << 20);
}

#[test]
fn an_observer_may_free_memory_from_within_its_call() {
    let budget = budget();
    let account = account(&budget);
    let (victim, told) = (Mutex::new(Some(hold(&account, 3).unwrap())), Arc::new(Mutex::new(Vec::new())));
    let changes = told.clone();
    let observer = move |change: i64| {
        changes.lock().push(change / MIB as i64);
        drop(victim.lock().take_if(|_| change == 5 << 20));
        true
    };
    budget.observer.replace(Some(Box::new(observer))).unwrap();
    drop(hold(&account, 5).unwrap());
    budget.observer.replace(None).unwrap();
    assert_eq!(*told.lock(), [3, 5, -3, -5]);
}
