"""Whole jobs, as each library does them best.

A module has a function for each job that its library can express, under the job's name in
`in_numpy`. Another way to do the same job is NAME__HOW. All take the library's own arrays, and
return new ones.
"""
