# A costmap layer for the merged topics of cameras:=front,rear,... Use it as nav2_costmap.yaml says.
local_costmap:
  local_costmap:
    ros__parameters:
      depth_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        min_obstacle_height: -100.0
        max_obstacle_height: 100.0
        observation_sources: depth_marking depth_clearing
        depth_marking:
          topic: /depth/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          obstacle_max_range: 4.5
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          # The cameras take turns, so allow for a whole round. One that dies only leaves its
          # sector unknown, and is an error in /diagnostics.
          expected_update_rate: 1.0
        depth_clearing:
          topic: /depth/scan
          data_type: LaserScan
          marking: false
          clearing: true
          inf_is_valid: true
          # Beams start at the base: set this to the largest blind_m in /diagnostics, plus that
          # camera's distance from the base.
          raytrace_min_range: 1.2
          raytrace_max_range: 5.5
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
