# A costmap layer for one camera. Paste it into your Nav2 parameters, and add depth_layer to your
# own plugins list, before the inflation layer. Keep it out of a LiDAR's layer, where each would
# clear what only the other sees.
local_costmap:
  local_costmap:
    ros__parameters:
      depth_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        # The floor is gone from both topics, and a tilted scan may dip under it, so no height
        # may be filtered out, here or in a source.
        min_obstacle_height: -100.0
        max_obstacle_height: 100.0
        observation_sources: depth_marking depth_clearing
        depth_marking:
          topic: /depth/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          obstacle_max_range: 4.0
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          # Without depth for this many seconds, the costmap counts as stale.
          expected_update_rate: 0.5
        depth_clearing:
          topic: /depth/scan
          data_type: LaserScan
          # Nav2 ends a clear beam in a point, and would mark that if the scan is tilted or short.
          marking: false
          clearing: true
          inf_is_valid: true
          # The blind zone: set this to blind_m from /diagnostics.
          raytrace_min_range: 1.2
          raytrace_max_range: 5.0
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
