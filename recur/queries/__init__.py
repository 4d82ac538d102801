"""Questions about the state, answered as typed data. Nothing here writes; `render/` has the words."""
