#!/usr/bin/env bash
# Anything that ffmpeg can read, such as a camera's address, into a pipe at two frames a second.
#   examples/ffmpeg_pipe.sh INPUT [OPTIONS OF artstream cluster]
set -euo pipefail
ffmpeg -nostdin -loglevel error -i "$1" -vf fps=2 -an -c:v mjpeg -q:v 3 -f matroska -flush_packets 1 - |
  artstream cluster - --format video --fps 0 --continuity --state video.db "${@:2}"
