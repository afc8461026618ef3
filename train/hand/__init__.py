"""A right hand from Anny, in poses fitted to hand-tracker recordings."""
