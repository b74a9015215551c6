# Copy this file to jobs/ in the data directory, and configure an LLM: see docs/own-jobs.md.
title: Daily news digest
prompt: |
  Read https://www.sec.gov/newsroom/press-releases and
  https://www.federalreserve.gov/newsevents/pressreleases.htm.
  Write a digest of what matters to a fund analyst, to be read on a phone in two minutes.
  Open with the biggest story. Give each story a heading, a quoted fact, and a line on why it
  matters. Read notes/covered.md first and leave out what is there; then add today's headlines to it.
language: en
tools:
  web: [www.sec.gov, www.federalreserve.gov]
  files: true
rubric: article
filler: remove
budget:
  tokens: 150000
  tool_calls: 12
schedule: "30 8 * * 1-5"
timezone: America/New_York
level: L2 # each digest waits for `hermes-pipelines approve news_digest`
channels: [log]
