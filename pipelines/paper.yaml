# SUVE as its paper built it. Give the published UWNR checkpoint and UIEB's raw photos:
#   suve build --nyu PATH --recipe paper --weights UWNR.pk --styles UIEB/raw-890
renderer: uwnr
require_styles: true
grade: false
steady: false
max_videos: 280
