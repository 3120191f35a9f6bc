//! Where optional panels appear.

use runlens_plugin_api::Place;

/// Docks a panel below the main one if `is_relevant`, and otherwise lists it only in the menu.
pub fn choose_placement(is_relevant: bool) -> Place {
    if is_relevant { Place::Below } else { Place::Menu }
}
