//! Who may execute now: everyone together, or one alone.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::model::locked;

/// Unlike a read-write lock, one who waits to be alone holds nobody else up.
#[derive(Default)]
pub struct Traffic {
    road: Mutex<Road>,
    cleared: Condvar,
}

#[derive(Default)]
struct Road {
    active: usize,
    reserved: bool,
    one_at_a_time: bool,
    /// How many turns have begun.
    turns: u64,
}

pub struct Turn<'a> {
    traffic: &'a Traffic,
    number: u64,
    joined_others: bool,
}

impl Traffic {
    pub fn enter(&self) -> Turn<'_> {
        self.begin(false)
    }

    pub fn alone(&self) -> Turn<'_> {
        self.begin(true)
    }

    /// From now on, every turn is taken alone.
    pub fn degrade(&self) {
        locked(&self.road).one_at_a_time = true;
    }

    /// Whether more than one turn is under way, and how many have begun: together they show an overlap.
    pub fn observe(&self) -> (bool, u64) {
        let road = locked(&self.road);
        (road.active > 1, road.turns)
    }

    fn begin(&self, alone: bool) -> Turn<'_> {
        let blocked = |road: &mut Road| road.active > 0 && (alone || road.reserved || road.one_at_a_time);
        let mut road = self.cleared.wait_while(locked(&self.road), blocked).unwrap_or_else(PoisonError::into_inner);
        (road.active, road.turns, road.reserved) = (road.active + 1, road.turns + 1, alone);
        Turn { traffic: self, number: road.turns, joined_others: road.active > 1 }
    }
}

impl Turn<'_> {
    /// Whether anything else has executed during this turn.
    pub fn overlapped(&self) -> bool {
        self.joined_others || self.traffic.observe().1 != self.number
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        locked(&self.traffic.road).active -= 1;
        self.traffic.cleared.notify_all();
    }
}
