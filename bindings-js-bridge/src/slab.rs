//! Values by number.

use alloc::vec::Vec;

pub struct Slab<T> {
    values: Vec<Option<T>>,
    vacant: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { values: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Slab<T> {
    /// The number that the next value will get.
    pub fn next_id(&self) -> u32 {
        self.vacant.last().copied().unwrap_or(self.values.len() as u32)
    }

    pub fn insert(&mut self, value: T) -> u32 {
        let id = self.next_id();
        match self.vacant.pop().and_then(|id| self.values.get_mut(id as usize)) {
            Some(place) => *place = Some(value),
            None => self.values.push(Some(value)),
        }
        id
    }

    pub fn get(&self, id: u32) -> Option<&T> {
        self.values.get(id as usize)?.as_ref()
    }

    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.values.get_mut(id as usize)?.as_mut()
    }

    pub fn remove(&mut self, id: u32) {
        if self.values.get_mut(id as usize).and_then(Option::take).is_some() {
            self.vacant.push(id);
        }
    }
}
