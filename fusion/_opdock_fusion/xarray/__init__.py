"""xarray's objects in a fused function. Imported when the gate first meets one.

xarray's own code runs every operation, so it aligns and labels as ever. For the pure operations
that calls.py lists, it runs on shallow copies, whose variables give a `Duck` as their `.data`:
a lazy array in a form that xarray does not convert. No duck outlives its operation. A variable
of the result is `Pending` instead, and becomes a plain one when other code reads its data.
"""
